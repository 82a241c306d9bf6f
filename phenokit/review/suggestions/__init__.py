"""Mining a study's own records for what a phenotype's definition lacks."""

from phenokit.review.suggestions.ranking import suggest
from phenokit.review.suggestions.sheet import accept_suggestions, write_suggestions

__all__ = ["accept_suggestions", "suggest", "write_suggestions"]
