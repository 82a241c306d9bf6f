"""Epic Clarity's diagnoses, which come as lists."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.exports.steps import Batches, Context, cells, put


def diagnoses(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Give each listed code a row. The ICD-9 list names the same diagnosis, so it is used only if it is alone."""
    for batch in batches:
        icd10, icd9 = cells(batch, "code"), cells(batch, "icd9")
        # A diagnosis that has no ICD-10 code gets a placeholder such as IMO0001.
        coded = pc.or_(pc.match_substring_regex(icd10, r"\b[A-Za-z]\d"), icd9.is_null())
        icd10 = pc.if_else(coded, icd10, None)
        twins = pc.and_(icd10.is_valid(), icd9.is_valid()).true_count
        chosen = pc.utf8_trim(pc.coalesce(icd10, icd9).fill_null(""), ",; ")
        lists = pc.split_pattern_regex(chosen, r"[,;\s]+")
        rows, codes = pc.list_parent_indices(lists), lists.flatten()
        context.account.read += len(codes) - len(batch) + twins
        context.account.drop("ICD-9 list of a diagnosis that has an ICD-10 list", twins)
        systems = pc.if_else(icd10.is_valid(), "ICD10CM", "ICD9CM")
        yield put(batch.take(rows), code=codes, system=systems.take(rows))
