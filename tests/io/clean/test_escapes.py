import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenokit.io.clean.escapes import unescape
from phenokit.io.clean.markup import plain_texts

ESCAPED = [
    (r"ROS: no cough\r\nGout flared.\n\nP:\ncolchicine", "ROS: no cough\nGout flared.\n\nP:\ncolchicine"),
    (r"No rash\\nEczema", "No rash\nEczema"),
    (r"No rash\.br\Eczema \T\ itch\X0D\\X0A\Plan", "No rash\nEczema & itch\nPlan"),
    (r"She can\u2019t", "She can’t"),
    ("No rash_x000D_\nEczema", "No rash\nEczema"),
    ("No rash<BR />Eczema</p><p class='x'>Plan", "No rash\nEczema\n\nPlan"),
    ("Has <b>no</b> gout&#x2e; BP &lt; 120&amp;nbsp;now", "Has no gout. BP < 120 now"),
    ("No rash&lt;br&gt;Eczema", "No rash\nEczema"),
    ("SjÃ¶gren â€“ wonâ€™t say, 37Â°C, Ménière", "Sjögren – won’t say, 37°C, Ménière"),
    ("<u>ROS</u>\nNo cough\nGout", "ROS\nNo cough\nGout"),
    ("<p>ROS</p>\nNo cough\nGout", "ROS\nNo cough\nGout"),
    ("<p>No\ncough, canâ€™t say</p>", "No cough, can’t say"),
]
ORDINARY = [
    "H&P; A&Ox3; I&O's &c; T<38, K <a bit high, Na >130, see <name> and <b>",
    r"Scans in C:\new\results and \\nas1\radiology\notes",
    "Positive\\negative\nnausea\\tremor",
    "NÃO, château, Â, São Tomé, naïve, ___",
]


def plain(notes):
    return plain_texts(pa.array(["skipped&amp;", *notes], pa.large_string())[1:])[0].to_pylist()


@pytest.mark.parametrize(("note", "expected"), [*ESCAPED, *zip(ORDINARY, ORDINARY, strict=True)])
def test_a_note_reads_as_it_was_written(note, expected):
    assert plain([None, note, ""]) == [None, expected, ""]


PIECES = [*(note for note, _ in ESCAPED[:9]), *ORDINARY, *"\\&<_;>nÃ© \n", "amp", "br", "&#8805;", "<blockquote>"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map(lambda some: "x" + "".join(some)), max_size=4))
def test_the_quick_search_misses_no_note(notes):
    assert plain(notes) == list(map(unescape, notes))


@pytest.mark.parametrize("tag", ["<pre>", "<div>", "<div><b id=1></x>", "<table><tr><td>", "<li><dd>"])
def test_markup_of_any_depth_is_read(tag):
    assert plain([f"{tag}gout " * 20_000])[0].split() == ["gout"] * 20_000
