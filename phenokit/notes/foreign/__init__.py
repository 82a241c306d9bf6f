"""Running a user's own spaCy, scispaCy or medspaCy pipeline as an annotator."""

from phenokit.notes.foreign.runner import PipelineRunner

__all__ = ["PipelineRunner"]
