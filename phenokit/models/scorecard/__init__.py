"""Scorecards: what a Phenotyper saves, and how it predicts. Nothing here depends on how they were fitted."""

from phenokit.models.scorecard.model import ScorecardModel

__all__ = ["ScorecardModel"]
