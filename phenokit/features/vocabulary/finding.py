"""Telling which kind of vocabulary a path holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from phenokit.core.errors import InputError
from phenokit.features.vocabulary.facts import CodeVocabulary
from phenokit.features.vocabulary.lists import NameList
from phenokit.features.vocabulary.omop import OmopVocabulary
from phenokit.features.vocabulary.rxnorm import RxNormFiles
from phenokit.io import Records
from phenokit.io.exports.paths import TABLES, files_in, table_name
from phenokit.io.tables.containers import open_table
from phenokit.io.tables.raw import file_type

VocabularyPaths: TypeAlias = str | Path | Sequence[str | Path]


def listed(paths: VocabularyPaths | None) -> list[str | Path]:
    """Return no, one or several paths as a list."""
    return [paths] if isinstance(paths, str | Path) else list(paths or ())


def open_vocabularies(paths: VocabularyPaths, codes: Records | None) -> list[CodeVocabulary]:
    """Open the vocabularies at `paths`, and then the one that an OMOP export of `codes` has beside it."""
    files = [_main_file(Path(path).expanduser()) for path in listed(paths)]
    joined = (file for part in (codes.parts if codes else ()) for file in part.files if _is_concept_table(file))
    files += [file for file in list(joined)[:1] if open_table(file, ["concept_id"]).has("concept_name")]
    return [_open(file) for file in dict.fromkeys(file.absolute() for file in files)]


def _is_concept_table(file: Path) -> bool:
    return table_name(file) == "concept" and file_type(file) in TABLES


def _is_rxnorm(file: Path) -> bool:
    return file.name.upper().removesuffix(".GZ") == "RXNCONSO.RRF"


def _main_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"The vocabulary {path} does not exist. Check the path.")
    if not path.is_dir():
        return path
    # RxNorm's full release has its prescribable subset in a folder below.
    found = [file for file in files_in(path) if _is_concept_table(file) or _is_rxnorm(file)]
    if not found:
        raise InputError(f"{path} has neither OMOP's CONCEPT.csv nor RxNorm's RXNCONSO.RRF. Unpack the download there.")
    return min(found, key=lambda file: len(file.parts))


def _open(file: Path) -> CodeVocabulary:
    return (
        OmopVocabulary(file) if _is_concept_table(file) else RxNormFiles(file) if _is_rxnorm(file) else NameList(file)
    )
