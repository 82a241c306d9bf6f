"""Which features may be named in what is passed around: model files, reports and the console.

A column's name is text from the patients' records. A drug that was typed freely can hold a person's name, and a rare
code can point to the one patient who has it.
"""

import numpy as np
import numpy.typing as npt
import pandas as pd
from scipy import sparse

from phenokit.features.table import FeatureTable

# Many health data holders hide counts from 1 to 10 in what they release.
FEWEST_TO_NAME = 11
_CELLS_AT_ONCE = 4_000_000


def patients_with(cells: npt.ArrayLike | sparse.sparray) -> np.ndarray:
    """Return how many patients have each column: a count, or a measured value other than 0."""
    matrix = sparse.csr_array(cells)
    patients = np.zeros(matrix.shape[1], np.int64)
    for first in range(0, matrix.nnz, _CELLS_AT_ONCE):
        part = slice(first, first + _CELLS_AT_ONCE)
        patients += np.bincount(matrix.indices[part][np.abs(matrix.data[part]) > 0], minlength=len(patients))
    return patients


def is_rare(cells: npt.ArrayLike | sparse.sparray) -> np.ndarray:
    """Tell of each column whether too few patients have it for it to be named.

    Examples
    --------
    >>> is_rare([[1, 1]] * 10 + [[0, 1]]).tolist()
    [True, False]
    """
    return patients_with(cells) < FEWEST_TO_NAME


def rare_features(table: FeatureTable) -> pd.Index:
    """Return the features of `table` that may not be named."""
    return table.features.index[is_rare(table.matrix)]
