import pandas as pd

from phenokit.report.cloud import words
from phenokit.report.names import Names


def test_a_word_does_not_repeat_its_prefix():
    found = words(pd.Series({"VALUE:age": 1.0, "CPT:94010": 0.5}), Names(None))
    assert [(word.prefix, word.text) for word in found] == [("VALUE", "age"), ("PROC", "CPT 94010")]
