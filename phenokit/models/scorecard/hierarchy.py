"""Which phenotypes are kinds of which others, as far as their phecodes say."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from phenokit.dictionary import Phenotype
from phenokit.features.phecodes import PREFIX, ancestors
from phenokit.models.counts import Counts


def parent_child_pairs(phenotypes: Sequence[Phenotype]) -> np.ndarray:
    """Return a row of two phenotype numbers for each phecode and each phecode below it, at any depth."""
    phecodes = {
        k: phenotype.icd[0].removeprefix(PREFIX)
        for k, phenotype in enumerate(phenotypes)
        if len(phenotype.icd) == 1 and phenotype.icd[0].startswith(PREFIX)
    }
    numbers = {phecode: k for k, phecode in phecodes.items()}
    pairs = [(numbers[above], k) for k, phecode in phecodes.items() for above in ancestors(phecode) if above in numbers]
    return np.array(pairs, dtype=int).reshape(-1, 2)


def rolled_up(pairs: np.ndarray, counts: Counts) -> np.ndarray:
    """Return the `pairs` in which every patient with the child's code has the parent's.

    A number is not enough: version 1.2 of the map does not count abnormal glucose (250.4) as diabetes (250).
    """
    return pairs[np.array([counts.icd(parent)[counts.icd(child) > 0].all() for parent, child in pairs], dtype=bool)]


def lowered_to_children(cutoffs: pd.Series, pairs: np.ndarray) -> pd.Series:
    """Return cut-offs at which a case of a phecode is a case of each phecode above it, which is no less probable."""
    parents, children = pairs.T
    lowered = cutoffs.to_numpy(copy=True)
    np.minimum.at(lowered, parents, lowered[children])
    return pd.Series(lowered, cutoffs.index, name=cutoffs.name)
