"""Telling which notes have been read before, in flat memory."""

import sqlite3
import weakref
import zlib
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import pyarrow as pa

_KEYS_AT_ONCE = 200  # a longer statement takes more time to compile than it saves


def hash_rows(*columns: pa.Array) -> np.ndarray:
    """Return a 64-bit hash of each row, the same in every process. Long text is first reduced to a checksum."""
    cells = [_checksums(column) if column.type == pa.large_string() else column.to_pylist() for column in columns]
    digests = (blake2b(repr(row).encode(), digest_size=8).digest() for row in zip(*cells, strict=True))
    return np.frombuffer(b"".join(digests), "<i8")


def _checksums(column: pa.Array) -> list[tuple[int, int]]:
    _, offsets, data = column.buffers()
    ends, view = np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset).tolist(), memoryview(data or b"")
    return [(end - start, zlib.crc32(view[start:end])) for start, end in pairwise(ends)]


def id_keys(batch: pa.RecordBatch) -> np.ndarray:
    """Return a hash of each row's patient id and note id."""
    return hash_rows(batch["patient_id"], batch["note_id"])


def row_keys(batch: pa.RecordBatch, ids: np.ndarray | None = None) -> np.ndarray:
    """Return what makes rows the same: their `id_keys`, which may be passed in, and the text."""
    ids = id_keys(batch) if ids is None else ids
    # A key differs from its id key, but only in the low bits, so that `Seen` finds both on one page.
    return ids ^ np.array([1 << 32 | checksum for _, checksum in _checksums(batch["text"])], np.int64)


class Seen:
    """A set of `row_keys`. Past 32 MB it moves to a temporary file that has no name and holds only hashes.

    Examples
    --------
    >>> seen = Seen()
    >>> seen.add(np.array([5, 7, 5])).tolist(), seen.add(np.array([7, 8])).tolist()
    ([True, True, False], [False, True])
    """

    def __init__(self) -> None:
        store = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, store.close)
        self._cursor = store.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA cache_size=-32000; CREATE TABLE seen (key INTEGER PRIMARY KEY)"
        )

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Add keys, and return which of them are new."""
        distinct, first = np.unique(keys, return_index=True)
        run, old = self._cursor.execute, []
        for start in range(0, len(distinct), _KEYS_AT_ONCE):
            some = distinct[start : start + _KEYS_AT_ONCE].tolist()
            marks = ",".join(["(?)"] * len(some))
            old += [key for (key,) in run(f"SELECT column1 FROM (VALUES {marks}) JOIN seen ON key = column1", some)]
            run(f"INSERT OR IGNORE INTO seen VALUES {marks}", some)
        new = np.zeros(len(keys), bool)
        new[np.delete(first, np.searchsorted(distinct, np.array(old, distinct.dtype)))] = True
        return new
