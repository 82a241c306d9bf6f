"""One spelling for each code system and each code."""

import re
import unicodedata
from functools import lru_cache

_NAMES = {
    # A column of versions may have been read as numbers with a point: 9.0. Some FHIR servers give OIDs.
    "ICD9CM": "9 09 90 I9 URNOID21684011138836103",
    # Every ICD-10 shares this name, so that one code set serves all. The user's phecode map tells US from WHO.
    "ICD10CM": "10 100 I10 URNOID2168401113883690",
    "ICD9PROC": "",
    "ICD10PCS": "",
    "ICD": "ICDCM DX DIAGNOSIS",
    "CPT": "CPT4",
    "HCPCS": "HCPCSRELEASECODESETS",
    "SNOMED": "SNOMEDCT SNOMEDCTUS SCT URNOID2168401113883696",
    "RXNORM": "RXCUI",
    "LOINC": "LOINCORG LNC",
    "NDC": "",
    "CVX": "",
}
KNOWN_SYSTEMS = frozenset(_NAMES)
_SYSTEM_OF = {alias: system for system, aliases in _NAMES.items() for alias in (system, *aliases.split())}
# For each system with a dot: the characters before it, and those after it.
_SHAPES = {
    "ICD9CM": re.compile(r"(\d{3}|V\d\d|E\d{3}(?!\.?\d\d))\.?(\d{0,2})"),
    "ICD10CM": re.compile(r"([A-Z][0-9A-Z]{2})\.?([0-9A-Z]{0,4})"),
    "ICD9PROC": re.compile(r"(\d\d)\.?(\d{0,2})"),
}
_ICD10 = re.compile(r"([A-Z]\d[0-9A-Z]|QA\d)\.?[0-9A-Z]{0,4}")
_BOTH = re.compile(r"V\d\d\.?\d{0,2}|E\d\d(\.?\d{1,2})")
_WHOLE_NUMBERS = {"CPT", "RXNORM", "SNOMED", "NDC", "CVX"}


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    return " ".join(text.replace("\0", "").split()).upper()


@lru_cache(maxsize=4096)
def canonical_system(name: str) -> str:
    """Return phenokit's name for a code system. A system that it does not know keeps its name, in capitals.

    Examples
    --------
    >>> [canonical_system(name) for name in ("ICD-9", "http://hl7.org/fhir/sid/icd-10-cm", "CPT4", "local lab")]
    ['ICD9CM', 'ICD10CM', 'CPT', 'LOCAL_LAB']
    """
    plain = _plain(str(name))
    last = plain.rstrip("/").rpartition("/")[2] if "://" in plain else plain
    bare = re.sub(r"[\W_]", "", last)
    if version := re.search("ICD0?(9|10)", bare):
        diagnoses, procedures = ("ICD9CM", "ICD9PROC") if version[1] == "9" else ("ICD10CM", "ICD10PCS")
        # CMS names ICD-10-PCS by the address of its page on ICD-10.
        return procedures if re.search(r"PROC|PCS|PX|VOL\w*3|CMS\.GOV", plain) else diagnoses
    # A colon would end the system's part of a feature's name.
    return _SYSTEM_OF.get(bare) or re.sub(r"[\s:]+", "_", plain.rpartition("://")[2])


def canonical_code(system: str, code: str) -> str:
    """Return a code in capitals, with the dot that its system gives it. A trailing ``*`` is kept.

    Examples
    --------
    >>> canonical_code("ICD10CM", "l209 "), canonical_code("ICD9CM", "E8490"), canonical_code("ICD9CM", "6918*")
    ('L20.9', 'E849.0', '691.8*')
    """
    system, code = canonical_system(system), _plain(str(code))
    stem = code.removesuffix("*")
    star = code[len(stem) :]
    if system in _SHAPES:
        parts = _SHAPES[system].fullmatch(stem.replace(" ", "").replace(",", "."))
        return ".".join(filter(None, parts.groups())) + star if parts else code
    if system in _WHOLE_NUMBERS and not star:
        code = code.removesuffix(".0")
        return code.zfill(5) if system == "CPT" and code.isdigit() else code
    return code


def icd_versions(code: str) -> tuple[str, ...]:
    """Return the ICD diagnosis systems in which a code of this form can occur."""
    code = _plain(code).replace(" ", "").replace(",", ".")
    if _BOTH.fullmatch(code):
        return ("ICD9CM", "ICD10CM")
    if _SHAPES["ICD9CM"].fullmatch(code):
        return ("ICD9CM",)
    return ("ICD10CM",) if _ICD10.fullmatch(code) else ()
