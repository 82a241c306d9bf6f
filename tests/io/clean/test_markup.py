import pytest
from hypothesis import given
from hypothesis import strategies as st
from striprtf.striprtf import rtf_to_text

from phenokit.io.clean.markup import to_plain

FONTS = r"{\rtf1\ansi\deff0{\fonttbl{\f0\fnil\fcharset0 Times New Roman;}{\f1\fnil\fcharset204 Arial of Moscow;}}"
PIECES = [
    *(r"\par", r"\par ", r"\pard\plain\fs20\cf1 ", r"\b", r"\f1 ", r"\f0", r"\cell\row\tab", r"\\", r"\{", r"\'e9"),
    *(r"\u8805?", r"\u8805 ", "\\u8805\n?", r"{\uc2\u8805 ab and so on}", r"{\b\header\i\i on every page here}"),
    *(r"{\*\unknown left out of the text}", "{\\pict\n0123456789abcdef\n0123456789abcdef}", r"{\i in italic letters}"),
    *(" ", "\r\n", "12", "no rash; itch since May", " Sjögren syndrome", "\U000f0000"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_the_shortcuts_give_what_striprtf_gives(pieces):
    markup = FONTS + "".join(pieces) + "}"
    assert to_plain(markup) == rtf_to_text(markup, errors="replace")


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("{\\rtf1 Rash.}\r\n{\\rtf1 Addendum: eczema.}\0", "Rash.\nAddendum: eczema."),
        ("{\\rtf1 Rash.} Addendum:\neczema.", "Rash.\nAddendum:\neczema."),
        (r"{\rtf1{\fonttbl{\f0 Arial;}}Cut sh", "Cut sh"),
        ("<p>BP<goal, has eczema</p><p>a<b</p>", "BP<goal, has eczema\na<b"),
        ("<?xml version='1.0'?><text><paragraph>No fever</paragraph><item>Rash</item></text>", "No fever\nRash"),
        ("<?xml version='1.0'?><note><![CDATA[Rash & itch]]></note>", "Rash & itch"),
    ],
)
def test_no_words_are_lost(markup, text):
    assert to_plain(markup) == text
