"""The number and unit that a note gives for a measurement."""

from phenokit.notes.values.measures import ValueReader

__all__ = ["ValueReader"]
