"""RTF as plain text, through striprtf."""

import re
from functools import lru_cache

from striprtf.striprtf import destinations, rtf_to_text, specialchars

# striprtf takes a turn of a Python loop for each character. So each stretch of plain text, or of a picture's digits,
# goes through it as one private character. A stretch begins clear of the characters that \uN may tell it to skip, and
# leaves out the ; that ends an entry of the font table.
_STRETCH = re.compile(r"( (?<!\d )|\n\w\w)([^\\{};\r\n]{8,})")
_CONTROLS = re.compile(r"\\(?<!\\\\)[a-z]++-?\d*+(?: ?+\\[a-z]++-?\d*+){2,}+")
_TEXTUAL = {*destinations, *specialchars, "rtf", "ansicpg", "deff", "f", "fcharset", "u", "uc"}
_PRIVATE = 0xF0000
_STAND_IN = re.compile("([\U000f0000-\U0010ffff])")


def from_rtf(markup: str) -> str:
    """Return the text of a note that opens with an RTF document."""
    # striprtf stops at the end of the first document. An addendum may follow it, as another or as plain text.
    markup = markup.lstrip(" \t\r\n\ufeff").rstrip(" \t\r\n\0")
    end = markup.rfind("}") + 1
    if not end or "\\" in markup[end:] or markup.count("{") > markup.count("}"):  # the document is cut short
        end = len(markup)
    documents = re.split(r"(?<=\})\s*(?=\{\\rtf)", markup[:end])
    return "\n".join([*map(_rtf_document, documents), *filter(None, [markup[end:].strip()])])


@lru_cache(maxsize=4096)
def _without_formatting(controls: str) -> str:
    """Shorten a row of control words to those that bear on the text. The same rows recur in every note of a site."""
    *words, last = re.findall(r"(\\([a-z]+)[^\\ ]*)", controls)
    kept = [word for at, (word, name) in enumerate(words) if not at or name in _TEXTUAL]
    return "".join([*kept, last[0]])


def _rtf_document(markup: str) -> str:
    pieces = _STRETCH.split(_CONTROLS.sub(lambda found: _without_formatting(found[0]), markup))
    stretches = pieces[2::3]
    if len(stretches) > 0x1FFFF or "\\bin" in markup or (not markup.isascii() and _STAND_IN.search(markup)):
        text = rtf_to_text(markup, errors="replace")
    else:
        pieces[2::3] = map(chr, range(_PRIVATE, _PRIVATE + len(stretches)))
        pieces = _STAND_IN.split(rtf_to_text("".join(pieces), errors="replace"))
        pieces[1::2] = [stretches[ord(stand_in) - _PRIVATE] for stand_in in pieces[1::2]]
        text = "".join(pieces)
    # RTF spells a character beyond U+FFFF as two halves, which the round trip joins.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
