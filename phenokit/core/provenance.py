"""The record of what made an output."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from phenokit.core.version import __version__

_LIBRARIES = (
    "medspacy",
    "spacy",
    "rapidfuzz",
    "numpy",
    "scipy",
    "scikit-learn",
    "numba",
    "pandas",
    "pyarrow",
    "duckdb",
)


@cache
def _versions() -> dict[str, str]:
    return {"phenokit": __version__, "python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def file_hash(path: Path) -> bytes:
    """Return the SHA-256 of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def provenance(settings: Mapping[str, Any], inputs: Mapping[str, str]) -> dict[str, Any]:
    """Return the versions, `settings` and input fingerprints (by input name) to store with an output."""
    return {"versions": dict(_versions()), "settings": dict(settings), "inputs": dict(inputs)}
