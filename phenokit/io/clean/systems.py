"""One spelling for each code system and each code."""

import re
import unicodedata
from functools import lru_cache

_NAMES = {
    # A column of versions may have been read as numbers with a point: 9.0. Some FHIR servers give OIDs.
    "ICD9CM": "9 09 90 I9 I9C I9CDX 9CM DX9 DX09 URNOID21684011138836103 URNOID216840111388362",
    # Every ICD-10 shares this name, so that one code set serves all. The user's phecode map tells US from WHO.
    # CMS's claims flag it with 0.
    "ICD10CM": "10 100 0 00 I10 I10C 10CM DX10 CIM10 CIE10 URNOID2168401113883690 URNOID216840111388363",
    "ICD9PROC": "I9CP PX9 PX09 URNOID21684011138836104",
    "ICD10PCS": "I10P 10PCS PX10 URNOID216840111388364",
    "ICD": "ICDCM ICDCODE ICDDX ICDDIAGNOSIS DX DIAG DIAGNOSIS DIAGNOSES",
    "CPT": "CPT4 C4 URNOID2168401113883612",
    "HCPCS": "HCPCSRELEASECODESETS URNOID21684011138836285",
    "SNOMED": "SNOMEDCT SNOMEDCTUS SCT URNOID2168401113883696",
    "RXNORM": "RXCUI URNOID2168401113883688",
    "LOINC": "LOINCORG LNC LN URNOID216840111388361",
    "NDC": "URNOID2168401113883669",
    "CVX": "URNOID216840111388312292",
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
_BOTH = re.compile(r"V\d\d\.?\d{0,2}|E\d{3,4}")
_WHOLE_NUMBERS = {"CPT", "RXNORM", "SNOMED", "CVX"}
_NDC_PARTS = re.compile(r"(\d{4,5})[- ](?:(\d{3,4})(?:[- ](\d\d?)?)?)?")
# In Read codes and their successor CTV3, a code may be a finding in capitals and a drug in lower case.
_CASE_SENSITIVE = re.compile(r"(.*[\W_])?(READ(V?[23]|CTV3|CODES?)?|CTV3|RCD)([\W_].*)?")


def _plain(text: str) -> str:
    return _tidy(text).upper()


def _tidy(text: str) -> str:
    if text.isascii() and text.replace(".", "").isalnum():  # nearly every code
        return text
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


@lru_cache(maxsize=4096)
def is_case_sensitive(system: str) -> bool:
    """Tell whether codes of a system, under its canonical name, may differ in case alone."""
    return bool(_CASE_SENSITIVE.fullmatch(system))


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
    return _SYSTEM_OF.get(bare) or _SYSTEM_OF.get(f"URNOID{bare}") or re.sub(r"[\s:]+", "_", plain.rpartition("://")[2])


def canonical_code(system: str, code: str) -> str:
    """Return a code with the dot that its system gives it, in capitals unless case matters. A trailing ``*`` is kept.

    Examples
    --------
    >>> canonical_code("ICD10CM", "l209 "), canonical_code("ICD9CM", "E8490"), canonical_code("ICD9CM", "6918*")
    ('L20.9', 'E849.0', '691.8*')
    """
    system = canonical_system(system)
    if system == "INGREDIENT":
        return _tidy(str(code)).lower()
    code = _tidy(str(code)) if is_case_sensitive(system) else _plain(str(code))
    stem = code.removesuffix("*")
    star = code[len(stem) :]
    if system in _SHAPES:
        parts = _SHAPES[system].fullmatch(stem.replace(" ", "").replace(",", "."))
        return ".".join(filter(None, parts.groups())) + star if parts else code
    if system == "NDC":
        return _eleven_digits(stem.removesuffix(".0"), is_start=bool(star)) + star
    if system in _WHOLE_NUMBERS and not star:
        code = code.removesuffix(".0")
        return code.zfill(5) if system == "CPT" and code.isdigit() else code
    return code


def _eleven_digits(ndc: str, is_start: bool) -> str:
    """Return an NDC as claims write it: five digits for the labeler, four for the product and two for the package."""
    if parts := _NDC_PARTS.fullmatch(ndc):
        return "".join(part.zfill(width) for part, width in zip(parts.groups(), (5, 4, 2), strict=True) if part)
    if is_start or not ndc.isdecimal():
        return ndc
    # Ten digits without hyphens do not tell which part is short, unless they start with a zero as short labelers do.
    if ndc.startswith("0"):
        return ndc.zfill(11) if len(ndc) == 10 else ndc
    return ndc.zfill(11) if 7 <= len(ndc) <= 9 else ndc  # the leading zeros were lost to a number format


def icd_versions(code: str) -> tuple[str, ...]:
    """Return the ICD diagnosis systems in which a code of this form can occur."""
    code = _plain(code).replace(" ", "").replace(",", ".")
    if _BOTH.fullmatch(code):
        return ("ICD9CM", "ICD10CM")
    if _SHAPES["ICD9CM"].fullmatch(code):
        return ("ICD9CM",)
    return ("ICD10CM",) if _ICD10.fullmatch(code) else ()
