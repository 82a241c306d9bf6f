"""Codes as people write them in a definition: in any spelling, and with x for any digit."""

import re

from phenokit.io import canonical_code, canonical_system
from phenokit.io.clean.icd import can_exist, is_listed
from phenokit.io.clean.systems import KNOWN_SYSTEMS, icd_versions, is_case_sensitive

#: In a canonical pattern, any one character.
ANY = "?"
_ICD = ("ICD9CM", "ICD10CM", "ICD9PROC")
_START_OF_CATEGORY = {"ICD9CM": r"\d{0,2}|V\d?|E\d{0,2}", "ICD10CM": r"([A-Z]\d?)?", "ICD9PROC": r"\d?"}


def canonical_pattern(pattern: str) -> str:
    """Return a pattern in the spelling of feature columns, if it names a code system.

    Examples
    --------
    >>> [canonical_pattern(one) for one in ("icd10:J44.x", "ICD9:250x0", "ICD10CM:T36.0x1A", "HU")]
    ['ICD10CM:J44*', 'ICD9CM:250.?0', 'ICD10CM:T36.0X1A', 'HU']
    """
    name, _, code = pattern.partition(":")
    system = canonical_system(name) if code else ""
    if system in _ICD:
        return f"{system}:{icd_pattern(system, code)}"
    has_one_spelling = system in KNOWN_SYSTEMS or system == "INGREDIENT" or is_case_sensitive(system)
    return f"{system}:{canonical_code(system, code)}" if has_one_spelling else pattern


def icd_pattern(system: str, written: str) -> str:
    """Return an ICD code in one spelling, with ``*`` for x's at its end and `ANY` for one inside it."""
    code = "".join(written.split()).upper()
    stem = code[:1] + re.sub(r"\.?[X-]+\*?$|\.?[*%]$", "", code[1:]) if code != "*" else ""
    if code.endswith("X*") and _has_placeholder(system, stem):
        stem = code[:-1]
    star = "*" if stem != code else ""
    if "X" not in stem[1:] or _has_placeholder(system, stem[: stem.index("X", 1)]):
        return canonical_code(system, stem) + star
    # The dot goes where it would go if each x were a digit.
    characters = iter(stem[0] + stem[1:].replace(".", "").replace("X", ANY))
    shaped = canonical_code(system, stem[0] + stem[1:].replace("X", "0"))
    return "".join("." if mark == "." else next(characters, "") for mark in shaped) + star


def _has_placeholder(system: str, start: str) -> bool:
    """Tell whether ICD-10-CM itself puts an X after `start`, as in T36.0X1A and W19.XXXA."""
    start = start.replace(".", "")
    filled = (start.ljust(6, "X") + seventh for seventh in "A01")
    return system == "ICD10CM" and (is_listed(system, f"{start}X") or any(is_listed(system, one) for one in filled))


def why_impossible(pattern: str) -> str | None:
    """Say why no ICD code can match a pattern. Return None if one can, or if the pattern is not about ICD.

    Examples
    --------
    >>> why_impossible("ICD9CM:47.1"), why_impossible("ICD10CM:J44.x")
    ('ICD9CM has no such code', None)
    """
    system, colon, code = canonical_pattern(pattern).partition(":")
    if not colon:
        is_bare = "." in pattern and icd_versions(pattern.rstrip("*xX").rstrip("."))
        return f"it lacks its system, as in '{is_bare[-1]}:{pattern}'" if is_bare else None
    if system == "ICD":
        return "it does not say ICD9CM or ICD10CM"
    if system not in _ICD:
        return None
    start = re.split(r"[?*]", code)[0].rstrip(".")
    if start != code and re.fullmatch(_START_OF_CATEGORY[system], start):
        return None
    has_form = canonical_code(system, start.replace(".", "")) == start and re.fullmatch(r"\w+(\.\w+)?", start)
    is_real = has_form and can_exist(system, start) and (system == "ICD9PROC" or system in icd_versions(start))
    return None if is_real else f"{system} has no such code"
