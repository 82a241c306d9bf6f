import pandas as pd
import pytest

import phenokit as pk


def build(in_notes, in_codes, **more):
    notes = pd.DataFrame({"patient_id": in_notes, "date": "2021-06-03", "text": "Seen."})
    codes = pd.DataFrame({"patient_id": in_codes, "date": "2021-06-03", "code": "I10"})
    return pk.build_features(notes=notes, codes=codes, **more)


def test_ids_that_meet_by_chance_tie_no_tables_together():
    with pytest.raises(pk.InputError, match=r"Only 3 of 300 patient ids in the codes are among the notes"):
        build(range(300), range(297, 597))
    assert len(build(range(300), range(297, 597), patients=pd.DataFrame({"patient_id": range(597)}))) == 597
    assert len(build(range(3), range(300))) == 300


@pytest.mark.parametrize("twin", ["0042", "z9"])
def test_one_patient_in_two_spellings_is_refused(twin):
    with pytest.raises(pk.InputError, match="split 1 of the patients"):
        build(["1000", "42", "Z9"], ["1000", twin])
    assert len(build(["1000", "42", "Z9", twin], ["1000", twin])) == 4
