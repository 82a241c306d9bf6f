"""Which phenotypes are kinds of which others, as far as their phecodes say."""

from collections.abc import Sequence

import numpy as np

from phenokit.dictionary import Phenotype
from phenokit.features.phecodes import PREFIX, ancestors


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
