"""A phenotype's definition, and finding the feature columns that it names."""

import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import finalize

import numpy as np
import numpy.typing as npt
import pandas as pd

from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.dictionary.patterns import ANY, canonical_pattern, why_impossible
from phenokit.io.clean.icd import is_listed

FILTERS = ("icd", "icd+nlp")
SEXES = ("female", "male")
SNOMED_REMEDY = (
    "To translate them, give OMOP's vocabulary tables with SNOMED and ICD10CM as vocabulary (--vocabulary, or under "
    "[features] in a study file)."
)

Columns = str | Iterable[str] | None


@dataclass(frozen=True, init=False)
class Phenotype:
    """A disease, and the feature columns that stand in for it.

    Parameters
    ----------
    name : str
        The phenotype's column in the output.
    icd, nlp : str or several
        The columns whose counts add up to the code surrogate and to the note surrogate. A name that ends in ``*``
        takes every column that starts so, and in an ICD code x is any digit. At least one of the two is needed.
    filter : {"icd", "icd+nlp"}
        Who can be a case: patients with a code, or patients with a code or a mention.
    sex : {"female", "male"}, optional
        The only sex in which the phenotype is defined.
    exclude : str or several, optional
        Columns that keep a patient from being a control.

    Attributes
    ----------
    name, icd, nlp, filter, sex, exclude
        The parameters, which cannot be changed. Columns are held as tuples.

    Notes
    -----
    A surrogate is a count that goes with the disease well enough to stand in for a label, so that a model can be
    fitted without chart review. The two surrogates and the filter are those of PheNorm [1]_ and MAP [2]_.

    References
    ----------
    .. [1] Yu S, Ma Y, Gronsbell J, et al. Enabling phenotypic big data with PheNorm. J Am Med Inform Assoc
       2018;25:54-60.
    .. [2] Liao KP, Sun J, Cai TA, et al. High-throughput multimodal automated phenotyping (MAP) with application to
       PheWAS. J Am Med Inform Assoc 2019;26:1255-1262.

    Examples
    --------
    >>> Phenotype("asthma", icd=["ICD9CM:493*", "ICD10CM:J45*"], nlp="C0004096").nlp
    ('C0004096',)
    """

    name: str
    icd: tuple[str, ...]
    nlp: tuple[str, ...]
    filter: str
    sex: str | None
    exclude: tuple[str, ...]

    def __init__(
        self,
        name: str,
        icd: Columns = (),
        nlp: Columns = (),
        filter: str = "icd",
        sex: str | None = None,
        exclude: Columns = (),
    ) -> None:
        sex = {"f": "female", "m": "male"}.get(word := str(sex).strip().lower(), word) if sex else None
        values = {"name": str(name), "filter": filter, "sex": sex}
        columns = {"icd": _names(icd), "nlp": _names(nlp), "exclude": _names(exclude)}
        for field, value in (values | columns).items():
            object.__setattr__(self, field, value)
        if not self.name.strip():
            raise InputError("A phenotype needs a name.")
        if self.name == "patient_id":
            raise InputError("A phenotype cannot be called 'patient_id', which is the column of ids. Rename it.")
        if not self.icd and not self.nlp:
            raise InputError(f"Phenotype {self.name!r} has no surrogate. Name a column in icd, in nlp, or in both.")
        if filter not in FILTERS:
            raise InputError(f"Phenotype {self.name!r} has the filter {filter!r}. Use one of {listing(FILTERS)}.")
        if sex is not None and sex not in SEXES:
            raise InputError(f"Phenotype {self.name!r} has the sex {sex!r}. Use one of {listing(SEXES)}, or none.")


def _names(columns: Columns) -> tuple[str, ...]:
    if columns is None:
        return ()
    several = columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    return tuple(dict.fromkeys(map(str, several)))


# An Index cannot be hashed or changed, so its sorted names are kept under its id for as long as it lives.
_SORTED: dict[int, tuple[list[str], list[int]]] = {}


def _sorted_names(columns: pd.Index) -> tuple[list[str], list[int]]:
    if id(columns) not in _SORTED:
        names = [str(name) for name in columns.tolist()]
        order = sorted(range(len(names)), key=names.__getitem__)
        _SORTED[id(columns)] = [names[position] for position in order], order
        finalize(columns, _SORTED.pop, id(columns), None)
    return _SORTED[id(columns)]


def match_columns(patterns: Columns, columns: pd.Index) -> npt.NDArray[np.intp]:
    """Return the positions of the `columns` that any of `patterns` names, in order and each once.

    A pattern is a column's name, or the start of names followed by ``*``. A code may be written in any form:
    "icd10:l209" and "ICD10CM:L20.x" find "ICD10CM:L20.9".
    A pattern that matches nothing is no error. Calls with the same Index object
    share one sorting of it.

    Examples
    --------
    >>> match_columns(["ICD10CM:L20*", "HU"], pd.Index(["HU", "ICD10CM:L21.0", "ICD10CM:L20.9"])).tolist()
    [0, 2]
    """
    names, order = _sorted_names(columns)
    found: set[int] = set()
    for pattern in _names(patterns):
        found.update(order[at] for at in _matching(pattern, names) or _matching(canonical_pattern(pattern), names))
    return np.array(sorted(found), dtype=np.intp)


def warn_unmatched(phenotypes: Sequence[Phenotype], features: pd.DataFrame) -> None:
    """Refuse codes that cannot be meant as they are written, and warn of surrogates that find nothing in `features`."""
    columns, kinds, problems = features.index, set(features["kind"]), []
    for phenotype in phenotypes:
        _refuse_impossible_codes(phenotype, columns)
        _refuse_bare_headings(phenotype, columns)
        codes, concepts = match_columns(phenotype.icd, columns), match_columns(phenotype.nlp, columns)
        if phenotype.icd and "code" in kinds and not len(codes) and len(concepts):
            problems.append(f"{phenotype.name!r} rests on mentions alone: no patient has {listing(phenotype.icd)}")
        if phenotype.nlp and "concept" in kinds and not len(concepts) and len(codes):
            problems.append(f"{phenotype.name!r} rests on codes alone: there is no concept {listing(phenotype.nlp)}")
    _warn_of_snomed(phenotypes, columns)
    if problems:
        more = f"; and {len(problems) - 5:,} more" if len(problems) > 5 else ""
        warnings.warn(f"Phenotype {'; '.join(problems[:5])}{more}.", PhenokitWarning, stacklevel=5)


def _warn_of_snomed(phenotypes: Sequence[Phenotype], columns: pd.Index) -> None:
    snomed, icd = (len(match_columns(some, columns)) for some in ("SNOMED:*", ("ICD9CM:*", "ICD10CM:*")))
    if snomed and not icd and (unseen := [one.name for one in phenotypes if _is_in_icd(one)]):
        message = f"The diagnoses are SNOMED codes, which cannot match the ICD codes of {listing(unseen)}."
        warnings.warn(f"{message} {SNOMED_REMEDY}", PhenokitWarning, stacklevel=6)


def _is_in_icd(phenotype: Phenotype) -> bool:
    return bool(phenotype.icd) and all(name.upper().startswith(("ICD", "PHECODE")) for name in phenotype.icd)


def _refuse_bare_headings(phenotype: Phenotype, columns: pd.Index) -> None:
    """Refuse J45 where patients have J45.909, unless the definition picks among the codes below J45."""
    for names in (phenotype.icd, phenotype.exclude):
        patterns = [canonical_pattern(name) for name in names]
        for pattern in patterns:
            if not (code := re.fullmatch(r"(ICD9CM|ICD10CM|ICD9PROC):([^*?]+)", pattern)):
                continue
            taken = columns[match_columns(f"{pattern}*", columns)].tolist()
            below = [name for name in taken if name != pattern and is_listed(code[1], name.partition(":")[2])]
            is_picked = any(other != pattern and other.startswith(pattern) for other in patterns)
            # J45.9 is a heading in the United States and a whole code elsewhere, so where patients have it, it stands.
            is_whole = "." in code[2] and pattern in columns
            if below and not (is_picked or is_whole):
                raise InputError(
                    f"Phenotype {phenotype.name!r} has {pattern!r}, which leaves out the patients with codes below "
                    f"it, such as {min(below)!r}. Write '{pattern}*' for all, or list those that count."
                )


def _refuse_impossible_codes(phenotype: Phenotype, columns: pd.Index) -> None:
    # A code that patients have is no typing error, whatever the lists say.
    for name in (*phenotype.icd, *phenotype.exclude):
        if not len(match_columns(name, columns)) and (reason := why_impossible(name)):
            raise InputError(
                f"Phenotype {phenotype.name!r} has {name!r}, which no patient can have: {reason}. Check the system, "
                "the dot and any leading zero, and give each code by itself, as in ['ICD9CM:047.1', 'ICD10CM:J44.x']."
            )


def _matching(pattern: str, names: list[str]) -> Sequence[int]:
    if ANY in pattern and pattern.startswith("ICD"):
        shape = re.compile(re.escape(pattern).replace(re.escape(ANY), r"\w").replace(r"\*", ".*"))
        return [at for at in _matching(pattern.partition(ANY)[0] + "*", names) if shape.fullmatch(names[at])]
    start = pattern.removesuffix("*")
    if start == pattern:
        return range(bisect_left(names, start), bisect_right(names, start))
    return range(bisect_left(names, start), bisect_right(names, start, key=lambda name: name[: len(start)]))
