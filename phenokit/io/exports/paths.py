"""Finding the files that a path, a folder or a pattern stands for."""

import glob
import os
import re
from pathlib import Path

from phenokit.core.errors import InputError
from phenokit.core.output import RESULTS_MARKER
from phenokit.io.mention_folder import MANIFEST
from phenokit.io.tables.containers import JSON, PARQUET
from phenokit.io.tables.raw import file_type
from phenokit.io.tables.spreadsheets import SPREADSHEETS

TEXTS = (".txt", ".text", ".rtf", ".html", ".htm")
TABLES = (".csv", ".tsv", ".tab", ".psv", ".dat", ".txt", *JSON, *PARQUET, *SPREADSHEETS)
# Hidden files, markers such as _SUCCESS, the lock files of spreadsheets, and what a download comes with.
_NOT_DATA = re.compile(r"[._~].*|(readme|license|licence|changelog|sha256sums)(\.\w+)?|thumbs\.db", re.IGNORECASE)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}.")


def _holds_results(folder: Path) -> bool:
    """Tell a folder that phenokit wrote. Mentions have all the columns of notes, and would be counted again."""
    return any((folder / marker).exists() for marker in (RESULTS_MARKER, MANIFEST))


def files_in(folder: Path) -> list[Path]:
    """Return the files in a folder and below it, in order of name."""
    found, visited = [], set()
    for root, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        visited.add(Path(root).resolve())
        folders[:] = [n for n in folders if not _NOT_DATA.fullmatch(n) and Path(root, n).resolve() not in visited]
        folders[:] = [name for name in folders if not _holds_results(Path(root, name))]
        found += [Path(root, name) for name in names if not _NOT_DATA.fullmatch(name)]
    return sorted(found, key=str)


def expand(source: str | os.PathLike[str]) -> tuple[Path | None, list[Path]]:
    """Return the files that `source` stands for, and the folder they are in, or None if it names one file."""
    path = Path(source).expanduser()
    if not str(source).strip():
        raise InputError("The path of an input is empty. Give a file, a folder or a pattern such as 'notes/*.csv'.")
    if path.is_dir():
        if (path / MANIFEST).exists():
            raise InputError(f"{path} holds mentions. Give the notes, codes or patients themselves.")
        folder, found = path, files_in(path)
    elif not path.exists() and re.search(r"[*?[]", str(path)):
        folder = next(parent for parent in path.parents if parent.is_dir())
        pattern = str(Path(glob.escape(str(folder)), path.relative_to(folder)))
        matches = sorted(map(Path, glob.glob(pattern, recursive=True)), key=str)  # noqa: PTH207
        found = [match for match in matches if match.is_file() and not _NOT_DATA.fullmatch(match.name)]
        below = {parent for match in found for parent in match.parents} - {folder, *folder.parents}
        results = set(filter(_holds_results, below))
        found = [match for match in found if results.isdisjoint(match.parents)]
    else:
        return None, [path]
    if not found:
        raise InputError(f"There are no files in {path}. Check the path.")
    return folder, found


def table_name(path: Path) -> str:
    """Return the table that a file holds, also if it is a shard: ``NOTE_003.csv.gz`` or ``note/part-0.parquet``."""
    stem = path.name.lower().partition(".")[0]
    if re.fullmatch(r"(part|data|shard|chunk)?[-_]?\d.*", stem):
        stem = next((name for name in reversed(path.parent.parts) if "=" not in name), "").lower().partition(".")[0]
    return re.sub(r"([-_ ]?(part)?[-_ ]?\d+)+$", "", stem)


def beside(path: Path, name: str) -> list[Path]:
    """Return the files of the table `name` in the export that `path` belongs to."""
    folder = path.parent
    while "=" in folder.name or folder.name.lower().partition(".")[0] == table_name(path):
        folder = folder.parent
    entries = (entry for entry in sorted(folder.iterdir()) if entry.name.lower().startswith(name))
    found = (file for entry in entries for file in (files_in(entry) if entry.is_dir() else [entry]))
    return [file for file in found if table_name(file) == name and file_type(file) in TABLES]
