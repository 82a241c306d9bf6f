"""The folder that annotation fills. Its layout is specified in docs/scale.md, and `phenokit.io.mentions` reads it.

Every name but those of the mention parts starts with ``_`` or ``.``, which Parquet readers pass over.
"""

import json
from pathlib import Path

from phenokit.core.errors import InputError
from phenokit.core.formats import Format, State

# A new column of mentions needs no migration: the reader gives null for a column that a part lacks.
MENTION_FOLDER = Format("phenokit.mentions")
MANIFEST = "_run.json"
# Each part has a twin in here with one row for every note, so that counting needs no second pass over the text.
LEDGER = "_notes"


def read_manifest(folder: Path) -> State | None:
    """Return the record of the run in `folder`, or None if annotation did not write the folder."""
    path = folder / MANIFEST
    if not path.is_file():
        return None
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["version"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Annotate again into a new folder.") from None
    return MENTION_FOLDER.upgrade(manifest, version=version, id=manifest.get("format"), source=folder)


def has_part(folder: Path, name: str) -> bool:
    """Tell whether both files of a part are there."""
    return (folder / name).is_file() and (folder / LEDGER / name).is_file()


def finished_parts(folder: Path, manifest: State) -> list[Path]:
    """Return the parts, refusing a run that has not finished or has lost files since."""
    names = [name for entry in manifest["inputs"] for name in entry.get("parts", [])]
    if "accounting" not in manifest or not all(has_part(folder, name) for name in names):
        raise InputError(f"{folder} holds only some of the mentions. Run the annotation again: it resumes.")
    return [folder / name for name in names]
