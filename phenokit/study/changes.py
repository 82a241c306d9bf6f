"""Telling whether a study still is what its last run was made from."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from phenokit.core.provenance import file_hash
from phenokit.io import Records
from phenokit.study.file import StudyFile
from phenokit.study.inputs import beside, side_files

# The tables' paths and options are not among these: their fingerprints tell, wherever the files have moved.
_DECIDING: dict[str, Any] = dict.fromkeys(["dictionaries", "features", "phecodes", "phenotypes", "models"], True)
_DECIDING["annotation"] = {"rules", "spelling", "abbreviations"}


def deciding(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of a study's settings that bear on its features and probabilities, with the defaults filled in."""
    return StudyFile.model_validate(settings).model_dump(include=_DECIDING, mode="json")


def stamp(records: Records, file: StudyFile) -> str:
    """Return a mark that is quick to take, and stays the same as long as nobody touches the files or their settings."""
    files = [Path(part.name) for part in records.parts]
    states = [(state.st_size, state.st_mtime_ns) for state in (path.stat() for path in files if path.exists())]
    return repr([states, file.inputs, file.export, getattr(file, records.kind)])


def digests(study: Path, file: StudyFile, out: Path) -> dict[str, str]:
    """Hash each of the `side_files`. The hash is empty for what is not there, or is a folder that a run writes in."""
    written = {model.load for model in file.models if model.load and beside(study, model.load).parent == out}
    found = {}
    for name in side_files(file):
        path = beside(study, name)
        files = sorted(path.glob("[!.~]*")) if path.is_dir() else [path]
        hashes = [] if name in written or path in (study.parent, out) else [file_hash(f) for f in files if f.is_file()]
        found[name] = hashlib.sha256(b"".join(hashes)).hexdigest()[:32] if hashes else ""
    return found


def first_change(study: Path, file: StudyFile, out: Path, manifest: Mapping[str, Any]) -> str | None:
    """Name a setting or a side file that differs from the run's. A file that is gone leaves the run as it was."""
    before = deciding(manifest["settings"])
    for key, value in deciding(file.model_dump()).items():
        if value != before[key]:
            return f"The study's setting {key!r}"
    for name, digest in digests(study, file, out).items():
        if digest and digest != manifest["files"].get(name, digest):
            return str(beside(study, name))
    return None
