"""The words of a feature cloud, as in Figure 5 of the sureLDA paper: a phenotype's top 20 features, sized by weight."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from phenokit.report.names import Names

WORDS = 20
COLOURS = {"NLP": "#0f766e", "ICD": "#1d4ed8", "DRUG": "#b45309", "LAB": "#7e22ce", "PROC": "#be185d", "": "#475569"}
_LONGEST = 34
_NEGLIGIBLE = 0.02
_SMALLEST, _LARGEST = 12, 28


class Word(NamedTuple):
    """One feature in a cloud or in a list of coefficients."""

    column: str
    prefix: str
    text: str
    weight: float
    size: int


def words(weights: pd.Series, names: Names) -> list[Word]:
    """Name the weights, in their order. A word's area grows with the size of its weight."""
    values = weights.to_numpy(float)
    sizes = np.interp(np.sqrt(np.abs(values) / np.abs(values).max(initial=1e-300)), [0.15, 1], [_SMALLEST, _LARGEST])
    result = []
    for column, weight, size in zip(map(str, weights.index), values.tolist(), sizes.tolist(), strict=True):
        text, prefix = names.label(column), names.prefix(column)
        if prefix == "ICD" and text != column and not column.startswith("PHECODE:"):
            text = f"{column.partition(':')[2]} {text}"  # neighbouring codes' names differ only at the end
        elif prefix and text == column:
            text = column.partition(":")[2] if prefix in ("ICD", "VALUE") else column.replace(":", " ")
        text = text if len(text) <= _LONGEST else text[: _LONGEST - 1].rstrip() + "…"
        result.append(Word(column, prefix, text, weight, round(size)))
    return result


def notable(weights: pd.Series) -> pd.Series:
    """Keep the clearly positive weights. Shown at any legible size, a negligible one would look like a finding."""
    return weights[weights > max(_NEGLIGIBLE * weights.max(), 0)]


def cloud(weights: pd.Series, names: Names) -> list[Word]:
    """Return the notable words in reading order, which puts the heaviest in the middle."""
    ranked = words(notable(weights).sort_values(ascending=False), names)
    return ranked[1::2][::-1] + ranked[::2]
