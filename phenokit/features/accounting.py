"""What became of the input across tables. Nothing here holds a patient id."""

import re
from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError


def patients_missing(members: Mapping[str, np.ndarray], ids: pa.Array) -> dict[str, dict[str, int]]:
    """Count each table's patients that each other table lacks, and refuse tables that have none in common.

    `members` holds, by table, a mask over `ids`.
    """
    filled = [name for name, mask in members.items() if mask.any()]
    # Notes and codes may cover different people, as long as a third table ties their ids together.
    linked = filled[:1]
    for reached in linked:
        linked += [name for name in filled if name not in linked and (members[name] & members[reached]).any()]
    if apart := [name for name in filled if name not in linked]:
        one, other = (_pattern(ids[int(members[name].argmax())].as_py()) for name in (apart[0], linked[0]))
        raise InputError(
            f"No patient id in the {apart[0]} is among the {linked[0]}: ids look like {one} in the first and like "
            f"{other} in the second (9 is any digit, A any letter). Use the same kind of id in every table, and "
            "check for leading zeros that a spreadsheet has removed."
        )
    _refuse_lost_zeros(members, ids)
    return {
        name: {other: int((mask & ~members[other]).sum()) for other in members if other != name}
        for name, mask in members.items()
    }


def _refuse_lost_zeros(members: Mapping[str, np.ndarray], ids: pa.Array) -> None:
    """Refuse a table that has 7 where another has 007. Its longer ids still match, which would hide the fault."""
    padded = pc.starts_with(ids, "0").to_numpy(zero_copy_only=False) & (pc.binary_length(ids).to_numpy() > 1)
    for (name, mask), (other, theirs) in permutations(members.items(), 2):
        if (mask & padded).any() and not (theirs & padded).any():
            stripped = pc.utf8_ltrim(ids.filter(mask & padded), "0")
            if split := pc.is_in(stripped, ids.filter(theirs & ~mask)).true_count:
                raise InputError(
                    f"Patient ids in the {other} have lost the leading zeros that they have in the {name}, which would "
                    f"split {split:,} of the patients in two. Export or read the ids as text (in pandas, dtype=str)."
                )


def _pattern(patient_id: str) -> str:
    return repr(re.sub(r"\d", "9", re.sub(r"[^\W\d_]", "A", patient_id[:40])))


def describe_table(name: str, account: Mapping[str, Any]) -> str:
    """Say in one line how many rows of a table were read, kept and dropped, and why."""
    dropped = "".join(f"; {rows:,} dropped: {reason}" for reason, rows in account["dropped"].items())
    return f"{name.capitalize()}: {account['read']:,} rows read, {account['kept']:,} kept{dropped}."


def describe(accounting: Mapping[str, Any]) -> list[str]:
    """Put a feature table's ``accounting`` into words, one fact a line."""
    lines = [describe_table(name, account) for name, account in accounting.get("tables", {}).items()]
    if failed := accounting.get("notes_not_annotated"):
        lines.append(f"Notes that were not annotated, and add only to utilization: {failed:,}.")
    for name, others in accounting.get("patients_missing", {}).items():
        lines += [f"Patients in {name} but not in {other}: {n:,}." for other, n in others.items() if n]
    if (unmapped := accounting.get("unmapped_codes")) and unmapped["codes"]:
        lines.append(
            f"Diagnosis codes with no phecode: {unmapped['codes']:,}, in {unmapped['rows']:,} rows. "
            f"Most common: {', '.join(list(unmapped['most_common'])[:5])}."
        )
    return lines
