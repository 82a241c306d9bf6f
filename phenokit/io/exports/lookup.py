"""Filling columns from a second table."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import ids, labels
from phenokit.io.tables.raw import RawTable

_KEY = "#key"


class Lookup:
    """Some columns of a table that is held in memory, by one or more `keys`. It is read on first use."""

    def __init__(self, tables: Sequence[RawTable], keys: Sequence[str], columns: Sequence[str]) -> None:
        self.tables, self._keys, self.columns = tables, keys, columns
        for table in tables:
            for name in (*keys, *columns):
                table.position(name)

    @cached_property
    def _loaded(self) -> tuple[pd.Index, pa.Table]:
        names = [_KEY, *self.columns]
        pieces = [pa.schema([(name, pa.string()) for name in names]).empty_table()]
        for table in self.tables:
            for batch in table.batches([*self._keys, *self.columns], Accounting()):
                key = self._key([batch[name] for name in self._keys], f"{table.name}, column")
                columns = [key, *(labels(batch[name]) for name in self.columns)]
                pieces.append(pa.table(columns, names).filter(key.is_valid()))
        whole = pa.concat_tables(pieces)
        keys = whole[_KEY]
        with suppress(pa.ArrowInvalid):  # millions of OMOP concepts take far less room as numbers
            keys = keys.cast(pa.int32())
        index = pd.Index(keys.to_numpy(), np.int64 if keys.type == pa.int32() else object)
        first = ~index.duplicated()
        return index[first], whole.select(self.columns).filter(first).combine_chunks()

    def _key(self, columns: Sequence[pa.Array], place: str) -> pa.Array:
        parts = [ids(column, f"{place} {name!r},") for name, column in zip(self._keys, columns, strict=True)]
        return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, "|")

    def __call__(self, *keys: pa.Array) -> list[pa.Array]:
        """Return the columns for these keys, with null where there is no row."""
        index, table = self._loaded
        encoded = pc.dictionary_encode(self._key(keys, "The column"))
        wanted = encoded.dictionary
        if pd.api.types.is_integer_dtype(index):
            whole = pc.match_substring_regex(wanted, r"^-?\d{1,18}$")
            wanted = pc.if_else(whole, wanted, None).cast(pa.int64()).fill_null(np.iinfo(np.int64).min)
        found = index.get_indexer(wanted.to_numpy(zero_copy_only=False))
        rows = table.take(pa.array(found, mask=found < 0))
        return [column.combine_chunks().take(encoded.indices) for column in rows.columns]
