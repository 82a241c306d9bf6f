"""Putting counted cells together as one sparse matrix, with patients in order of id."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


class Assembly:
    """Collects blocks of columns. Patients are given by their position in `ids`."""

    def __init__(self, ids: pa.Array) -> None:
        self.order = pc.sort_indices(ids).to_numpy()
        self._row_of = np.argsort(self.order).astype(np.int32)
        self._features: list[pd.DataFrame] = []
        # These are the peak of memory. They grow in place, and the cells stay 32-bit until one is not a count.
        self._rows, self._columns = array("i"), array("i")
        self._cells: array = array("i")
        self._width = 0

    def add_dense(self, name: str, kind: str, label: str, cells: np.ndarray) -> None:
        """Add one column, with a cell for every patient."""
        (patients,) = np.nonzero(cells)
        self.add_sparse([name], kind, [label], [(patients, np.zeros_like(patients), cells[patients])])

    def add_sparse(
        self,
        names: Sequence[str],
        kind: str | Sequence[str],
        labels: Sequence[str],
        cells: Iterable[Sequence[np.ndarray]],
    ) -> None:
        """Add columns in order of name. `cells` yields arrays of patients, of positions in `names`, and of values."""
        features = pd.DataFrame({"kind": kind, "label": labels}, index=pd.Index(names, dtype=str), dtype=str)
        order = features.index.argsort()
        column_of = (np.argsort(order) + self._width).astype(np.int32)
        for patients, positions, values in cells:
            if values.dtype.kind == "f" and self._cells.typecode == "i":
                self._cells = array("d", self._cells)
            self._rows.frombytes(self._row_of[patients].tobytes())
            self._columns.frombytes(column_of[positions].tobytes())
            self._cells.frombytes(values.astype(self._cells.typecode).tobytes())
        self._features.append(features.iloc[order])
        self._width += len(names)

    def finish(self) -> tuple[sparse.csr_array, pd.DataFrame]:
        """Return the matrix and the table of its columns, and let go of the cells."""
        rows, columns, cells = map(np.asarray, (self._rows, self._columns, self._cells))
        del self._rows, self._columns, self._cells
        matrix = sparse.csr_array((cells, (rows, columns)), shape=(len(self.order), self._width))
        return matrix, pd.concat(self._features)
