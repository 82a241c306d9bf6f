import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from phenokit.notes.text.tokens import BLANK, GLUED, LINE, NOTE, SPACE, WIDE, tokenize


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
