"""Giving a model its measured values in the units that it was fitted with."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from phenokit.core.errors import InputError
from phenokit.io.clean.units import analyte_of, conversion
from phenokit.models.inputs import Source


def in_units(source: Source, fitted: Mapping[str, str]) -> Source:
    """Convert the values of `source` to the `fitted` units, and refuse any that cannot be."""
    matrix = source.matrix
    for name, unit in source.units.items():
        if (wanted := fitted.get(name, unit)) == unit:
            continue
        if (way := conversion(unit, wanted, analyte_of([name, name.removeprefix("VALUE:")]))) is None:
            raise InputError(
                f"The model was fitted with {name} in {wanted!r}, and this table has it in {unit!r}. No conversion is "
                f"known. Give the values in {wanted!r}, or fit the model on this table."
            )
        (scale, shift), at = way, source.names.get_loc(name)
        values, rows = matrix[:, [at]].toarray().ravel(), np.arange(matrix.shape[0])
        change = (values * (scale - 1) + shift).astype(matrix.dtype)
        matrix = matrix + sparse.csr_array((change, (rows, np.full(len(rows), at))), shape=matrix.shape)
    return replace(source, matrix=matrix)
