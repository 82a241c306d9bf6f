"""A dictionary's definitions, written out for a person to read."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from phenokit.dictionary.cleaning import split
from phenokit.dictionary.dictionary import Dictionary
from phenokit.dictionary.files import bundled_folder, path_of
from phenokit.io import canonical_code, read_table
from phenokit.io.clean.icd import title, titles

_WIDTH = 110
_FILTERS = {"icd": "a code", "icd+nlp": "a code or a mention"}


def disease_name(dictionary: Dictionary) -> str:
    """Return the name of the first phenotype's group of terms, or nothing."""
    groups = [group for cell in dictionary.definitions.group[:1] for group in split(cell)]
    return str(dictionary.groups.name[groups[0]]) if groups else ""


def describe(source: str, every_code: bool = False, most: int = 200) -> Iterator[str]:
    """Yield the lines that `phenokit dictionary show` prints, with up to `most` concepts of a group (0 for all)."""
    dictionary, folder = Dictionary.load(source), path_of(source, Path())
    yield from _introduction(folder)
    shown: set[str] = set()
    for row in dictionary.definitions.to_dict("records"):
        sex = f" It is defined in {row['sex']} patients only." if row["sex"] else ""
        yield f"Phenotype {row['phenotype']}: a case needs {_FILTERS[row['filter']]}.{sex}"
        yield from _section("Codes that count", _codes(dictionary, split(row["code_set"]), every_code))
        excluding = _codes(dictionary, split(row["exclude"]), every_code)
        yield from _section("Codes that keep a patient from being a control", excluding)
        yield from _section("Terms that count", _terms(dictionary, split(row["group"]), most))
        yield ""
        shown.update(split(row["code_set"]), split(row["exclude"]), split(row["group"]))
    for name in dictionary.codes.code_set[~dictionary.codes.code_set.isin(shown)].unique():
        yield from _section(f"Code set {name}", _codes(dictionary, [name], every_code))
    for group, name in dictionary.groups.name[~dictionary.groups.index.isin(shown)].items():
        yield from _section(f"Group {group}: {name}".removesuffix(": "), _terms(dictionary, [str(group)], most))
    ungrouped = dictionary.concepts.index[dictionary.concepts.group == ""].tolist()
    yield from _section("Concepts in no group", _concepts(dictionary, ungrouped, most))
    yield from _section("Compared with", _references(folder / "references.csv"))
    yield from _section("Where those lists differ", _differences(folder / "differences.csv"))


def _introduction(folder: Path) -> Iterator[str]:
    readme = folder / "README.md"
    text = readme.read_text("utf-8", "replace").strip().removeprefix("# ") if readme.is_file() else ""
    if folder.is_relative_to(bundled_folder()) and "model-written" not in text:
        text += "\n\nThis definition is model-written and has had no clinical review."
    if text:
        yield from (text.strip(), "")


def _section(heading: str, lines: Iterator[str]) -> Iterator[str]:
    if first := next(lines, None):
        yield from ("", heading, first)
        yield from lines


def _wrapped(start: str, text: str) -> str:
    indent = " " * min(len(start), 22)
    return textwrap.fill(text or " ", _WIDTH, initial_indent=start, subsequent_indent=indent) or start.rstrip()


def _codes(dictionary: Dictionary, code_sets: list[str], every_code: bool) -> Iterator[str]:
    rows = dictionary.codes[dictionary.codes.code_set.isin(code_sets)]
    for system, code, name in rows[["system", "code", "name"]].to_numpy():
        stem = code.rstrip("*").replace(".", "")
        official = title(system, stem)
        # ICD-9's headings have no title, so one with no name of its own is shown by its codes.
        is_spelt_out = code.endswith("*") and (every_code or not (official or name))
        yield _wrapped(f"  {system:8} {code:10} ", official or name)
        for below, text in sorted(titles(system).items()) if is_spelt_out else ():
            if below.startswith(stem) and below != stem:
                yield _wrapped(f"  {'':10} {canonical_code(system, below):8} ", text)


def _terms(dictionary: Dictionary, groups: list[str], most: int) -> Iterator[str]:
    return _concepts(dictionary, list(dictionary.members(*groups)), most)


def _concepts(dictionary: Dictionary, concepts: list[str], most: int) -> Iterator[str]:
    listed = concepts[: most or None]
    for concept, rows in dictionary.terms[dictionary.terms.concept.isin(listed)].groupby("concept", sort=False):
        name = f"{dictionary.concepts.name[concept]} ({concept})"
        yield _wrapped("  ", f"{name}: {'; '.join(rows.term[rows.evidence == ''])}".rstrip(": ")).replace("\n", "\n  ")
        for evidence, terms in rows[rows.evidence != ""].groupby("evidence", sort=False).term:
            yield _wrapped("    ", f"{'; '.join(terms)}, only in a note with: {'; '.join(split(str(evidence)))}")
    if len(listed) < len(concepts):
        yield f"  ... and {len(concepts) - len(listed):,} more concepts. --top 0 prints them all."


def _rows(file: Path, columns: list[str]) -> pd.DataFrame:
    return read_table(file, required=columns).fillna("") if file.is_file() else pd.DataFrame(columns=columns)


def _references(file: Path) -> Iterator[str]:
    for reference, categories in _rows(file, ["reference", "category"]).groupby("reference", sort=False).category:
        yield _wrapped("  ", f"{reference}: {'; '.join(categories)}")


def _differences(file: Path) -> Iterator[str]:
    rows = _rows(file, ["system", "code", "counted", "reason"])
    for (counted, reason), codes in rows.groupby(["counted", "reason"], sort=False):
        yield _wrapped("  ", f"{'Counted' if counted == 'yes' else 'Not counted'}: {reason}")
        for system, code in codes[["system", "code"]].to_numpy():
            yield _wrapped(f"    {system:8} {code:8} ", title(system, code.rstrip("*")) or "")
