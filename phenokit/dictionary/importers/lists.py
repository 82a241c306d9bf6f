"""Bar-separated lists: ``term|CUI``, and cTAKES's ``CUI|TUI|term|name``."""

import re

import pandas as pd

from phenokit.core.errors import InputError
from phenokit.core.output import StrPath
from phenokit.dictionary.dictionary import Dictionary
from phenokit.dictionary.importers.assembly import assemble
from phenokit.dictionary.importers.text import TextFile

_CUI = re.compile(r"[Cc][Ll]?\d{5,}")
_ID = re.compile(r"[A-Za-z]{0,3}\d+|\w+:\S+")
_TUI = re.compile(r"[Tt]?(\d{1,3})")
_HEADERS = {"cui", "code", "concept", "concept_id", "id"}

_Row = tuple[str, str, str, str]  # concept, term, name and semantic types


def from_list(path: StrPath, *, group: str | None = None, encoding: str | None = None) -> Dictionary:
    """Build a dictionary from a bar-separated list.

    The lines are ``term|CUI``, or cTAKES's ``CUI|term``, ``CUI|TUI|term`` and ``CUI|TUI|term|name``. A header, and
    lines that start with ``#`` or ``//``, are skipped.

    Parameters
    ----------
    path
        The file, which may be compressed.
    group
        One group for all concepts. By default they are grouped by semantic type, where the list gives it.
    encoding
        The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    Dictionary
        Its terms are without marks such as "(disorder)" and "NOS", and without strings that would match ordinary text.

    References
    ----------
    Savova GK, Masanz JJ, Ogren PV, et al. Mayo clinical Text Analysis and Knowledge Extraction System (cTAKES):
    architecture, component evaluation and applications. J Am Med Inform Assoc 2010;17:507-513.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "terms.txt")
    ...     _ = path.write_text("asthma|C0004096\\nitching|C0033774")
    ...     from_list(path).concepts.index.tolist()
    ['C0004096', 'C0033774']
    """
    file = TextFile(path, encoding)
    lines = _entries(file)
    # The whole file decides, since a term such as "B12" looks like an id.
    id_first = sum(_likeness(cells[0]) - _likeness(cells[1]) for _, cells in lines if len(cells) > 1) > 0
    rows: list[_Row] = []
    for number, cells in lines:
        try:
            _check_order(cells, id_first)
            rows += [_id_first_row(cells)] if id_first else _term_first_rows(cells)
        except InputError as error:
            raise file.error(number, str(error)) from None
    return assemble(file.name, pd.DataFrame(rows, columns=["concept", "term", "name", "semantic_type"]), {}, group)


def _entries(file: TextFile) -> list[tuple[int, list[str]]]:
    """Return the number and the cells of each line that is not empty, a comment or the header."""
    lines = [
        (number, _cells(line)) for number, line in file.lines() if line.strip("| ") and not line.startswith(("#", "//"))
    ]
    has_header = bool(lines) and not _HEADERS.isdisjoint(cell.lower() for cell in lines[0][1])
    return lines[1:] if has_header else lines


def _check_order(cells: list[str], id_first: bool) -> None:
    if len(cells) < 2 or not cells[0]:
        raise InputError("this is neither term|CUI nor CUI|TUI|term. Give a term and an id, parted by '|'.")
    concept, other = (cells[0], cells[1]) if id_first else (cells[1], cells[0])
    if _CUI.fullmatch(other) and not _CUI.fullmatch(concept):
        raise InputError("the term and the CUI are in another order than on the other lines. Swap them.")


def _term_first_rows(cells: list[str]) -> list[_Row]:
    """Read ``term|CUI``, which more CUIs and semantic types may follow."""
    ids = [found for cell in cells[1:] for found in re.split(r"\s*[,;]\s*", cell) if found]
    types = "|".join(cell for cell in ids[1:] if re.fullmatch(r"T\d{3}", cell))
    concepts = [ids[0], *filter(_CUI.fullmatch, ids[1:])] if ids else [""]
    return [(_concept(concept), cells[0], "", types) for concept in concepts]


def _id_first_row(cells: list[str]) -> _Row:
    """Read ``CUI|term``, ``CUI|TUI|term`` or ``CUI|TUI|term|name``."""
    if len(cells) == 2:
        return _concept(cells[0]), cells[1], "", ""
    tui = _TUI.fullmatch(cells[1])
    if cells[1] and not tui:
        raise InputError("the second field is no semantic type such as T047. Write CUI|TUI|term.")
    name = cells[3] if len(cells) > 3 else ""
    return _concept(cells[0]), cells[2], name, f"T{tui[1]:0>3}" if tui else ""


def cuis_in(path: StrPath) -> list[str]:
    """Return every CUI in a text file, whatever else it holds."""
    file = TextFile(path)
    found = [cui.upper() for _, line in file.lines() for cui in re.findall(r"\b[Cc]\d{7}\b", line)]
    if not found:
        raise InputError(f"{file.name} holds no CUI. List them as C0004096, one on each line.")
    return found


def _cells(line: str) -> list[str]:
    cells = (cell.strip() for cell in line.rstrip("| ").split("|"))
    return [cell[1:-1].replace('""', '"') if cell.startswith('"') and cell.endswith('"') else cell for cell in cells]


def _likeness(cell: str) -> int:
    """Say how much a cell looks like a concept's id."""
    return 2 if _CUI.fullmatch(cell) else int(bool(_ID.fullmatch(cell)))


def _concept(cell: str) -> str:
    return cell.upper() if _CUI.fullmatch(cell) else cell
