"""Negation, family, history, hypothesis and uncertainty: cues, their scope, and the rule files."""
