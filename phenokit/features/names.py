"""The name of any feature column."""

from collections.abc import Mapping

from phenokit.io.clean.icd import title

INGREDIENT = "INGREDIENT:"


def name_of(column: str, names: Mapping[str, str] | None = None) -> str:
    """Return what a column is called, or the column itself if nothing names it.

    Its entry in `names` comes first, then an ICD code's official title, and then the entry of the longest pattern, such
    as ``J45*``, that takes it.

    Examples
    --------
    >>> name_of("ICD10CM:I10"), name_of("INGREDIENT:metformin"), name_of("CPT:94010", {"CPT:940*": "Spirometry"})
    ('Essential (primary) hypertension', 'metformin', 'Spirometry')
    """
    names, (system, _, code) = names or {}, column.partition(":")
    if name := names.get(column) or title(system, code.removesuffix("*")):
        return name
    if column.startswith(INGREDIENT):
        return code
    patterns = (column[:end] + "*" for end in range(len(column), len(system), -1)) if names else ()
    return next((names[pattern] for pattern in patterns if pattern in names), code if system == "DRUG" else column)


def with_name(column: str, names: Mapping[str, str] | None = None) -> str:
    """Return a column for a message, followed by its name if that adds anything.

    Examples
    --------
    >>> with_name("ICD10CM:I50"), with_name("INGREDIENT:metformin")
    ('ICD10CM:I50 (Heart failure)', 'INGREDIENT:metformin')
    """
    name = name_of(column, names)
    return column if name.upper() in column.upper() else f"{column} ({name})"
