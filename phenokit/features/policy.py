"""Deciding which mentions count, in which columns, and in what unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError, listing
from phenokit.core.schema import FLAGS

# The flags that keep a mention from counting, unless the user names others.
IGNORED = ("negated", "family", "hypothetical")
# The column that tells apart the things being counted.
UNITS = {"mentions": None, "notes": "note_id", "sentences": "sentence_hash"}
# For each further kind of column: the flags that its mentions have, and those that they lack.
KINDS = {
    "negated": (("negated",), ("family", "hypothetical")),
    "family": (("family",), ("negated", "hypothetical")),
    "negated_family": (("negated", "family"), ("hypothetical",)),
    "hypothetical": (("hypothetical",), ()),
    "historical": (("historical",), ("negated", "family", "hypothetical")),
    "uncertain": (("uncertain",), ("negated", "family", "hypothetical")),
}


@dataclass(frozen=True)
class Policy:
    """Which mentions count, in which columns, and in what unit."""

    count: str
    ignore: Sequence[str]
    also: Sequence[str]

    def __post_init__(self) -> None:
        for option, given, allowed in (
            ("count", [self.count], UNITS),
            ("ignore", self.ignore, FLAGS),
            ("also", self.also, KINDS),
        ):
            if unknown := [name for name in given if name not in allowed]:
                raise InputError(f"{option} cannot be {listing(unknown)}. Choose from {listing(allowed, 10)}.")

    def selections(self, mentions: pa.Table) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each kind of column, and a mask of the mentions that count in it."""
        flags = {flag: mentions[flag].to_numpy() for flag in FLAGS}
        rules = {"concept": ((), self.ignore)} | {kind: KINDS[kind] for kind in self.also}
        for kind, (present, absent) in rules.items():
            tests = [*(flags[flag] for flag in present), *(~flags[flag] for flag in absent)]
            yield kind, np.logical_and.reduce([np.ones(len(mentions), bool), *tests])
