"""What the rows of a text table look like, so that a row can be told from a line of a note.

Ids and dates keep their form from row to row. The columns that hold them are the table's *anchors*.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.missing import MISSING_DATE
from phenokit.io.tables.raw import column_key

_MONTH = r"(?i:(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DAY = rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
# A cell has the first of these forms that fits it. The patterns suit both Python and Arrow.
_FORMS = {
    "date": rf"(?:{_DAY})(?:[ T:]\d[\d:.+ A-Z-]*)?",
    "whole number": r"-?\d+(?:\.0)?",
    "fraction": r"-?\d*\.\d+",
    "code": r"[A-Za-z_.:/#-]*\d[\w.:/#-]*",
    "word": r"[\w.:/#-]+",
}
_FORM = re.compile("|".join(f"({pattern})" for pattern in _FORMS.values()))
_IDS = {"whole number", "code"}
_NUMBERED = {"date", "fraction", *_IDS}
_PATIENT = re.compile(r"(pat|patient|person|subject|member)(id|num|number)?|.*mrn|empi|eid")
_ID_OR_DATE = re.compile(r"(?!vocabulary|domain|conceptclass).*(id|num|number|date|time)")
# Too small for a year or a count of days, and not the 0 or the nines that stand for no date.
_MEASUREMENT = re.compile(r"(?!9+$)[1-9]\d{0,2}|\d{1,3}\.\d+")
_RULE = re.compile(r"[-=+ ]*")  # as database clients draw under the header
# Hashed and random ids have one length, and any form by chance. Shorter ones would pass too many words.
_SCRAMBLED, _SHORTEST_HASH, _FEWEST_HASHES = re.compile(r"\d[A-Za-z]"), 8, 5
# No id or date is longer, so a cell of prose is passed over at once.
_LONGEST_ANCHOR = 100


def form_of(cell: str | None) -> str | None:
    """Return the form of a cell, or None if it holds no value.

    Examples
    --------
    >>> [form_of(cell) for cell in ("3/25/2020", "007", "7.2", "N12", "Glucose", "no fever", "NULL")]
    ['date', 'whole number', 'fraction', 'code', 'word', 'prose', None]
    """
    if cell and len(cell) > _LONGEST_ANCHOR:
        return "prose"
    if not cell or not (cell := cell.strip()) or cell in MISSING_DATE:
        return None
    found = _FORM.fullmatch(cell)
    return list(_FORMS)[found.lastindex - 1] if found and found.lastindex else "prose"


def _hash_length(cells: list[str]) -> int | None:
    """Return the length of ids that are hashed or random, or None for other ids."""
    lengths = Counter(len(cell) for cell in cells if _SCRAMBLED.search(cell) and form_of(cell) != "date")
    length, count = next(iter(lengths.most_common(1)), (0, 0))
    return length if length >= _SHORTEST_HASH and count >= max(_FEWEST_HASHES, len(cells) / 2) else None


class RowShape:
    """The forms of a table's anchors.

    Attributes
    ----------
    usual
        The form of each anchor in the first row that has a value there, by position.
    expected
        The positions that the header names as ids or dates.
    """

    def __init__(self, header: Sequence[str], separator: str, note: int | None, rows: Iterable[Sequence[str]]) -> None:
        """`note` is the position of the notes' text, if there is any, and `rows` are the first of the table."""
        keys = [column_key(name) for name in header]
        self.width, self.separator, self.note = len(header), separator, note
        patients = [at for at, key in enumerate(keys) if _PATIENT.fullmatch(key)]
        self.expected = [at for at, key in enumerate(keys) if at in patients or _ID_OR_DATE.fullmatch(key)]
        rows = [row for row in rows if not _RULE.fullmatch("".join(row))]
        self.usual = {at: form for at, form in self._first_forms(rows) if self._is_anchor(at, form, patients)}
        self._patient = next((at for at in (*patients, *self.usual) if self.usual.get(at, "date") != "date"), None)
        self._seen = {at: {form} for at, form in self.usual.items()}
        self.learn(whole := [row for row in rows if len(row) == self.width])
        self._hashed = {at: length for at in self.usual if (length := _hash_length([row[at] for row in whole]))}
        for at in self._hashed:
            self._seen[at] |= {"word", *_IDS}

    def _first_forms(self, rows: list[Sequence[str]]) -> list[tuple[int, str]]:
        first: dict[int, str] = {}
        for row in rows:
            # What stands before the text is in its place even if the note runs on over more lines.
            for at, cell in enumerate(row if len(row) == self.width else row[: self.note or 0]):
                if at != self.note and at not in first and (form := form_of(cell)):
                    first[at] = form
        return sorted(first.items())

    def _is_anchor(self, at: int, form: str, patients: list[int]) -> bool:
        if form == "word":
            return at in patients
        return form == "date" or (form in _NUMBERED and at in (0, *self.expected))

    def learn(self, rows: Iterable[Sequence[str | None]]) -> None:
        """Take note of more whole rows, since a table may hold ids of several forms."""
        for row in rows:
            for at, forms in self._seen.items():
                forms |= _NUMBERED & {form_of(row[at])}

    def misfits(self, cells: Sequence[str]) -> list[int]:
        """Return the anchors among `cells` that hold a value of an unusual form."""
        unusual = (at for at, form in self.usual.items() if at < len(cells) and form_of(cells[at]) not in (form, None))
        return [at for at in unusual if len(cells[at]) != self._hashed.get(at) or " " in cells[at]]

    def is_strange(self, cells: Sequence[str]) -> bool:
        """Tell cells that are hardly a row's: words for an id, a measurement for a date, or two misfits."""
        misfits, at = self.misfits(cells), self._patient
        if any(self.usual[place] == "date" and _MEASUREMENT.fullmatch(cells[place].strip()) for place in misfits):
            return True
        if self._is_only_words(cells, misfits):
            return True
        if at is not None and at < len(cells) and self.usual[at] in _NUMBERED and cells[at].strip():
            form = form_of(cells[at])
            if form is None:  # "Na" may be a missing id, or sodium
                return bool(misfits)
            if at in misfits and form not in _IDS:
                return not (form == "word" and misfits == [at] and self._has_coded_id(cells))
        # Another source may have letters in all its ids, or in none.
        forms = {form_of(cells[at]) if self.usual[at] in _IDS else None for at in misfits}
        return len(misfits) > 1 and not (len(forms) == 1 and forms <= _IDS)

    def _is_only_words(self, cells: Sequence[str], misfits: list[int]) -> bool:
        """Tell cells with words for their date, where ids are words too and so prove nothing."""
        has_numbered_ids = any(form in _IDS for form in self.usual.values())
        return not has_numbered_ids and any(
            self.usual[at] == "date" and not re.search(r"\d{4}", cells[at]) for at in misfits
        )

    def is_remark(self, line: str) -> bool:
        """Tell a line of words that cannot be a row or the start of one. In prose, a space follows a separator."""
        first, *others = line.split(self.separator)
        is_worded = form_of(first) not in _NUMBERED and all(cell.startswith(" ") for cell in others)
        return is_worded and "date" not in map(form_of, others) and not self.may_be_row(line)

    def _has_coded_id(self, cells: Sequence[str]) -> bool:
        """Tell cells with an id of letters and digits in its place, which a pasted measurement would not be."""
        return any(form == form_of(cells[at]) == "code" for at, form in self.usual.items() if at < len(cells))

    def unusual_rows(self, table: pa.Table) -> list[int]:
        """Return the rows in which an anchor may not fit. The table's columns are named by their positions."""
        fits = pa.repeat(True, len(table))
        for at, form in self.usual.items():
            cells, earlier = table[str(at)], list(_FORMS.values())[: list(_FORMS).index(form)]
            own = pc.match_substring_regex(cells, f"^(?:{_FORMS[form]})$")
            if earlier:
                own = pc.and_not(own, pc.match_substring_regex(cells, f"^(?:{'|'.join(earlier)})$"))
            fits = pc.and_(fits, own.fill_null(True))
        return pc.indices_nonzero(pc.invert(fits)).to_pylist()

    def may_be_two_rows(self, cells: Sequence[str]) -> bool:
        """Tell the cells of a line that has lost its end: they hold a date too many, or enough separators for two."""
        tight = [cell for cell in cells if not cell.startswith(" ")]  # in prose, a space follows a comma
        dates = list(self.usual.values()).count("date")
        return len(tight) >= 2 * self.width - 1 or 0 < dates < sum(form_of(cell) == "date" for cell in tight)

    def may_be_row(self, line: str) -> bool:
        """Tell a line that could be a damaged row: a cell of it is a date, or it begins with an id."""
        cells = re.split(rf"[\t,;|{re.escape(self.separator)}](?! )", line)
        if len(cells) == 1:
            return False
        begins_with_id = form_of(cells[0]) in self._seen.get(0, ())
        return begins_with_id or any(form_of(cell) == "date" for cell in cells)

    def boundary(self, at: int, line_end: str) -> str:
        """Return a pattern for what a cell at this position holds if it has swallowed the start of the next row."""
        seen = tuple((place, tuple(sorted(forms))) for place, forms in self._seen.items())
        return _boundary(seen, self._patient, self.width, at, self.separator, line_end)


@lru_cache(maxsize=256)
def _boundary(
    seen: tuple[tuple[int, tuple[str, ...]], ...], patient: int | None, width: int, at: int, separator: str, end: str
) -> str:
    mark = rf"\x{ord(separator):02x}"
    # Without an anchor to go by, every cell must hold something that does not go on with a sentence.
    is_anchored = any(place != at for place, _ in seen)
    cells = [rf"[^{mark}\r\n]*" if is_anchored else rf"[^{mark}\s][^{mark}\r\n]*"] * width
    for place, forms in seen:
        missing = [] if place == patient else ["", f"(?:{MISSING_DATE.pattern})"]
        cells[place] = f" ?(?:{'|'.join([*(_FORMS[form] for form in forms), *missing])}) ?"
    tail = "".join(mark + cell for cell in cells[at + 1 :])
    head = "".join(cell + mark for cell in cells[:at])
    return (rf"{tail}\r?" if tail else "") + rf"\x{ord(end):02x}" + head
