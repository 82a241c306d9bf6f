import re

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenokit.notes.text.tokens import BLANK, GLUED, JOINER, LINE, NOTE, SPACE, WIDE, tokenize


@given(st.lists(st.text("abcXYZé日019 .,;(\n\t😀"), max_size=5), st.integers(0, 2))
def test_plain_text_splits_as_a_regular_expression_does(texts, skipped):
    tokens = tokenize(pa.array(texts, pa.string()).slice(min(skipped, len(texts))))
    found = list(zip(tokens.note, tokens.start, tokens.end, [tokens.words[word] for word in tokens.word], strict=True))
    assert found == [
        (note, match.start(), match.end(), match[0])
        for note, text in enumerate(texts[skipped:])
        for match in re.finditer(r"[^\W\d]+|\d+|\S", text)
    ]


def test_gaps():
    tokens = tokenize(pa.array(["a. b\u00a0c  d\te\r\nf\n \ng", "h"]))
    assert tokens.gap.tolist() == [NOTE, GLUED, SPACE, SPACE, WIDE, WIDE, LINE, BLANK, NOTE]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("doesn’t ISN'T", "does n’t IS N'T"),
        ("Crohn's Graves' o'clock 90's", "Crohn 's Graves ' o ' clock 90 's"),
        ("coughx3 Lasix40 reflux2 Rx2", "cough x 3 Lasix 40 reflux 2 Rx 2"),
        ("ecze\u00adma no\u200brash", "ecze\u00adma no rash"),
    ],
)
def test_words_that_are_more_than_a_run_of_letters(text, expected):
    tokens = tokenize(pa.array([text]))
    assert [text[start:end] for start, end in zip(tokens.start, tokens.end, strict=True)] == expected.split(" ")


def test_a_hyphen_between_words_is_looked_up_with_both():
    tokens = tokenize(pa.array(["hyper-tension, B-12 - low"]))
    assert [tokens.words[word] for word in tokens.word[tokens.kind == JOINER]] == ["hyper-tension", "-"]
