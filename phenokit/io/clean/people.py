"""One row for each patient, from however many rows and files describe them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.schema import PATIENTS
from phenokit.io.accounting import Accounting


def merge_patients(tables: Sequence[pa.Table], accounts: Sequence[Accounting]) -> pa.Table:
    """Give each patient the first value that any row has in each column. `accounts` are those of the `tables`."""
    rows = pa.concat_tables([PATIENTS.empty_table(), *tables])
    people = rows["patient_id"].combine_chunks().dictionary_encode()
    if len(people.dictionary) == len(rows):
        return rows
    person = people.indices.to_numpy()
    merged, differs = [people.dictionary], np.zeros(len(rows), bool)
    for name in PATIENTS.names[1:]:
        known = np.flatnonzero(rows[name].is_valid().to_numpy())
        first = pc.index_in(pa.array(np.arange(len(people.dictionary), dtype=person.dtype)), pa.array(person[known]))
        merged.append(rows[name].take(pa.array(known).take(first)))
        if name != "race":  # people may have several
            differs |= pc.not_equal(rows[name], merged[-1].take(person)).fill_null(False).to_numpy()
    repeated = np.ones(len(rows), bool)
    repeated[np.unique(person, return_index=True)[1]] = False
    ends = np.cumsum([len(table) for table in tables])
    for account, again, other in zip(accounts, np.split(repeated, ends), np.split(differs, ends), strict=False):
        account.kept -= int(again.sum())
        account.drop("duplicate", int(again.sum()))
        account.notice("rows whose sex or birth date differs from the patient's first, which is used", other.sum())
    return pa.table(merged, schema=PATIENTS)
