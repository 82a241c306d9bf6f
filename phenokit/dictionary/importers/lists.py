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
        The file's encoding, if it is not UTF-8.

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
    lines = [
        (number, _cells(line)) for number, line in file.lines() if line.strip("| ") and not line.startswith(("#", "//"))
    ]
    if lines and not _HEADERS.isdisjoint(cell.lower() for cell in lines[0][1]):
        del lines[0]
    # The whole file decides, since a term such as "B12" looks like an id.
    id_first = sum(_likeness(cells[0]) - _likeness(cells[1]) for _, cells in lines if len(cells) > 1) > 0
    rows = []
    for number, cells in lines:
        if len(cells) < 2 or not cells[0]:
            raise file.error(number, "this is neither term|CUI nor CUI|TUI|term. Give a term and an id, parted by '|'.")
        if _CUI.fullmatch(cells[int(id_first)]) and not _CUI.fullmatch(cells[1 - id_first]):
            raise file.error(number, "the term and the CUI are in another order than on the other lines. Swap them.")
        if not id_first:
            ids = [found for cell in cells[1:] for found in re.split(r"\s*[,;]\s*", cell) if found]
            types = "|".join(cell for cell in ids[1:] if re.fullmatch(r"T\d{3}", cell))
            concepts = [ids[0], *filter(_CUI.fullmatch, ids[1:])] if ids else [""]
            rows += [(_concept(concept), cells[0], "", types) for concept in concepts]
        elif len(cells) == 2:
            rows.append((_concept(cells[0]), cells[1], "", ""))
        elif (tui := _TUI.fullmatch(cells[1])) or not cells[1]:
            rows.append((_concept(cells[0]), cells[2], "".join(cells[3:4]), f"T{tui[1]:0>3}" if tui else ""))
        else:
            raise file.error(number, "the second field is no semantic type such as T047. Write CUI|TUI|term.")
    return assemble(file.name, pd.DataFrame(rows, columns=["concept", "term", "name", "semantic_type"]), {}, group)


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
