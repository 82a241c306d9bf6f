import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import phenokit as pk
from phenokit.io import as_pandas, as_records, is_frame, read_labels, read_table

COLUMNS = {"patient_id": ["007", "8"], "date": ["2020-03-25", "2021-01-02"], "text": ["Rash.", "Well."]}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_every_frame_is_taken_for_every_table(frame, rows):
    notes = ["007 2020-03-25 Rash.", "8 2021-01-02 Well."]
    assert rows(pk.read_notes(frame(COLUMNS))) == rows(as_records(frame(COLUMNS), "notes")) == notes
    assert rows(pk.read_notes(frame(COLUMNS), patient_ids=frame({"patient_id": [8]}))) == notes[1:]
    assert read_table(frame(COLUMNS)).to_dict("list") == as_pandas(frame(COLUMNS)).to_dict("list") == COLUMNS
    labels = read_labels(frame({"patient_id": [1, 2], "gout": [True, False]}))
    assert labels["gout"].to_dict() == {"1": 1.0, "2": 0.0}


@pytest.mark.parametrize("column", [pd.Series, pl.Series, list])
def test_a_column_is_a_list_of_ids_and_no_table(column, rows):
    assert not is_frame(column(["8"]))
    assert rows(pk.read_notes(pl.DataFrame(COLUMNS), patient_ids=column(["8"])), "patient_id") == ["8"]
