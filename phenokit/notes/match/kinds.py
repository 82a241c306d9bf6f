"""The kinds of match, as the ``match`` column of the mentions table names them."""

from enum import IntEnum

import pyarrow as pa


class Kind(IntEnum):
    """How the text of a mention differs from its term. docs/notes.md describes each."""

    EXACT = 0
    MISSPELLED = 1
    LOWER_CASE = 2
    DEFINED = 3
    DERIVED = 4
    INSERTED = 5
    REORDERED = 6
    COORDINATED = 7
    HEADING = 8
    NESTED = 9


KIND_NAMES = pa.array([kind.name.lower() for kind in Kind])
WORD_FOR_WORD = [kind.name.lower() for kind in Kind if kind < Kind.DERIVED]
