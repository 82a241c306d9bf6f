"""The folder that annotation fills and counting reads. Its layout is specified in docs/scale.md.

Every name but those of the mention parts starts with ``_`` or ``.``, which Parquet readers pass over.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from phenokit.core.errors import InputError
from phenokit.core.schema import MENTIONS

FORMAT_VERSION = 1
MANIFEST = "_run.json"
# Each part has a twin in here with one row for every note, so that counting needs no second pass over the text.
LEDGER = "_notes"


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """Return the record of the run in `folder`, or None if annotation did not write the folder."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        manifest = json.loads(path.read_bytes())
        newer = manifest["version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Annotate again into a new folder.") from None
    if newer:
        raise InputError(f"{folder} was written by a newer phenokit (format {manifest['version']}). Upgrade phenokit.")
    return dict(manifest)


def has_part(folder: Path, name: str) -> bool:
    """Tell whether both files of a part are there."""
    return (folder / name).is_file() and (folder / LEDGER / name).is_file()


def finished_parts(folder: Path, manifest: dict[str, Any]) -> list[str]:
    """Return the names of the parts, refusing a run that has not finished or has lost files since."""
    names = [name for entry in manifest["inputs"] for name in entry.get("parts", [])]
    if "accounting" not in manifest or not all(has_part(folder, name) for name in names):
        raise InputError(f"{folder} holds only some of the mentions. Run the annotation again: it resumes.")
    return names


def open_mentions(source: Any, needed: Iterable[str]) -> ds.Dataset:
    """Open a DataFrame of mentions, a Parquet file of them, or the folder of a finished annotation run."""
    if isinstance(source, pd.DataFrame):
        mentions = ds.dataset(pa.Table.from_pandas(source, preserve_index=False))
    else:
        path = Path(source).expanduser()
        manifest = read_manifest(path)
        parts = [path / name for name in finished_parts(path, manifest)] if manifest else path
        try:
            mentions = ds.dataset(parts, format="parquet") if parts else ds.dataset(MENTIONS.empty_table())
        except (pa.ArrowInvalid, FileNotFoundError):
            raise InputError(f"{source} holds no mentions. Give the folder that `phenokit annotate` wrote.") from None
    if absent := [name for name in needed if name not in mentions.schema.names]:
        raise InputError(f"The mentions have no column {absent[0]!r}. Give what `annotate` returned or wrote.")
    return mentions
