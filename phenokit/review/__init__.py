"""Chart review: what a reviewer is given."""

from phenokit.review.sheet import write_review

__all__ = ["write_review"]
