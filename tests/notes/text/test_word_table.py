import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from phenokit.notes.text.word_table import PADDING, WordTable


@settings(deadline=None, derandomize=True)
@given(st.lists(st.lists(st.text("aé\0", max_size=20) | st.text(max_size=3))))
@example([[str(number) for number in range(1000)], ["x" * 5000, "7", "x" * 5001, "x" * 5000]])
def test_a_table_numbers_words_as_a_dict_does(batches):
    table, expected = WordTable(), {}
    for words in batches:
        bounds = np.cumsum([0, *(len(word.encode()) for word in words)]).astype(np.int32)
        data = np.frombuffer(bytearray("".join(words).encode() + bytes(PADDING)), np.uint8)
        numbers = table.number(data, bounds[:-1], bounds[1:]).tolist()
        assert numbers == [expected.setdefault(word, len(expected)) for word in words]
        assert [table[number] for number in numbers] == words
    assert list(table) == list(expected)
