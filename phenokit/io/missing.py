"""The words that stand for a missing value, and every kind of column that reads them otherwise."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


class MissingWords:
    """The words that mean "no value" in one kind of column. Cells must come without surrounding spaces.

    Examples
    --------
    >>> "na" in MISSING, "NA" in MISSING_CODE
    (True, False)
    >>> MISSING_CATEGORY.in_series(pd.Series(["n/a", "none"])).tolist()
    [True, False]
    """

    def __init__(self, words: Iterable[str], *, any_case: bool = True) -> None:
        self._any_case = any_case
        self._words = frozenset(map(str.upper, words) if any_case else words)
        self._array = pa.array(list(self))

    def __contains__(self, cell: str) -> bool:
        return (cell.upper() if self._any_case else cell) in self._words

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._words))

    @property
    def pattern(self) -> str:
        """A regular expression for any of the words."""
        return f"(?{'i' if self._any_case else ''}:{'|'.join(map(re.escape, self))})"

    def in_array(self, cells: pa.Array) -> pa.Array:
        """Tell which cells of an Arrow column of text are one of the words."""
        return pc.is_in(pc.utf8_upper(cells) if self._any_case else cells, self._array)

    def in_series(self, cells: pd.Series) -> pd.Series:
        """Tell which cells of a pandas column of text are one of the words."""
        return (cells.str.upper() if self._any_case else cells).isin(self._words)


# What databases write. These are missing in every column.
_EVERYWHERE = {"", "NULL", "null", "\\N", "(null)", "[NULL]", "<null>"}
# Missing in most columns. The readings below say where not.
_USUAL = {
    *_EVERYWHERE,
    *("#N/A", "#REF!", "#VALUE!"),  # spreadsheets
    *("nan", "NaN", "NaT", "<NA>", "None"),  # Python and pandas
    "NA",  # R
    ".",  # SAS and Stata
    *("N/A", "-"),  # people
}

#: The rule: numbers, flags, code systems, ICD codes and phecodes, where none of the words can be a value.
MISSING = MissingWords(_USUAL)
#: Notes, their types and other free text, where "None" and "N/A" are things that people write.
MISSING_TEXT = MissingWords(_EVERYWHERE, any_case=False)
#: Codes outside ICD, where NA is sodium.
MISSING_CODE = MissingWords(_EVERYWHERE)
#: Ids, for which warehouses write -1 or "unknown". A word that may be a name, as Nan or Na, is an id when spelled so.
_NO_ID = _USUAL | {"-1", "-1.0", "--", "?", "Null", "Unknown", "Missing", "UNK", "undefined", "(blank)"}
MISSING_ID = MissingWords({spell(word) for word in _NO_ID for spell in (str, str.upper, str.lower)}, any_case=False)
#: Ids in tables of results, which name patients as the run did. A run of 0.1.0 may have a patient called NA.
MISSING_RESULT_ID = MissingWords(_EVERYWHERE, any_case=False)
#: Code systems, with HL7's and PCORnet's abbreviations of unknown.
MISSING_SYSTEM = MissingWords(_USUAL | {"unknown", "UNK", "UN", "NI"})
#: Units, with OMOP's 0 and its name.
MISSING_UNIT = MissingWords(_USUAL | {"unknown", "0", "No matching concept"})
#: Dates, for which forms offer "unknown".
MISSING_DATE = MissingWords(_USUAL | {"unknown"})
#: Categories such as covariates, where "none" (smoking) and "-" (a negative test) are findings.
MISSING_CATEGORY = MissingWords(_USUAL - {"None", "-"})
#: A reviewer's answers. "none" and "-" may mean no, so they are refused instead of being taken for unknown.
MISSING_ANSWER = MissingWords({*MISSING_CATEGORY, "?", "unknown", "unsure", "uncertain"})
#: Sex and race, with HL7's and PCORnet's abbreviations of unknown, OMOP's 0 and its name, and All of Us's skip.
MISSING_DEMOGRAPHIC = MissingWords(
    _USUAL | {"U", "UN", "UNK", "NI", "unknown", "not recorded", "0", "No matching concept", "PMI: Skip"}
)
