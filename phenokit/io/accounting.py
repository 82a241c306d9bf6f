"""What became of every row of an input."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

MALFORMED = "malformed row"
UNDECODABLE = "text in another encoding"
UNFITTING_NAME = "name that does not fit file_names"
_MOST_LISTED = 100_000


@dataclass
class Accounting:
    """Rows read, kept and dropped. After a full pass, ``read == kept + sum(dropped.values())``.

    Attributes
    ----------
    dropped
        Rows by reason, whether left out on purpose (a filter, a duplicate) or for a fault.
    faults
        The part of `dropped` that could not be used.
    skipped
        ``(note id or row, reason)`` for the first 100,000 faults.
    noticed
        Rows that were kept although something is odd about them, by what is odd.
    fraction
        How much of the file has been read, from 0 to 1.

    Examples
    --------
    >>> account = Accounting(read=3, kept=2)
    >>> account.reject("no text", ["note 7"])
    >>> account.to_dict()
    {'read': 3, 'kept': 2, 'dropped': {'no text': 1}}
    """

    read: int = 0
    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    noticed: Counter[str] = field(default_factory=Counter)
    fraction: float = 0.0

    def drop(self, reason: str, count: int = 1) -> None:
        """Count rows that are left out on purpose."""
        if count:
            self.dropped[reason] += count

    def reject(self, reason: str, places: Iterable[str], count: int = 1) -> None:
        """Count `count` rows that cannot be used, and list their `places`."""
        self.drop(reason, count)
        self.faults[reason] += count
        self._list((place, reason) for place in places)

    def notice(self, oddity: str, count: int = 1) -> None:
        """Count rows that are kept although they look wrong."""
        if count:
            self.noticed[oddity] += int(count)

    def add(self, other: "Accounting") -> None:
        """Add the counts of another file."""
        self.read += other.read
        self.kept += other.kept
        self.dropped += other.dropped
        self.faults += other.faults
        self.noticed += other.noticed
        self._list(other.skipped)

    def _list(self, entries: Iterable[tuple[str, str]]) -> None:
        self.skipped.extend(islice(entries, _MOST_LISTED - len(self.skipped)))

    def to_dict(self) -> dict[str, Any]:
        """Return the counts as plain values."""
        return {"read": self.read, "kept": self.kept, "dropped": dict(self.dropped)}


class NoteId(str):
    """A note's id in `Accounting.skipped`, which knows the row that it was read from."""

    row: int

    @classmethod
    def at(cls, note_id: str, row: int) -> "NoteId":
        """Return the id of the note in this row."""
        place = cls(note_id)
        place.row = row
        return place


def place_name(place: str) -> str:
    """Return a place of `Accounting.skipped` for a message. It is never an id, whose cell may hold part of a note."""
    if isinstance(place, NoteId):
        return f"row {place.row}"
    return place if re.fullmatch(r"(.+, )?row \d+", place) else "one that accounting.skipped names"
