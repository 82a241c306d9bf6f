"""Negation, family, history, hypothesis and uncertainty: finding cues, and their scope.

The cues themselves are data, in ``dictionaries/rules/``, which `phenokit.notes.rules` reads.
"""
