"""What exports leave in the text of notes: escaped line breaks, entities, stray tags and mojibake."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from html.entities import html5

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LINE_TAGS = "br|hr|p|div|li|dt|dd|tr|table|ul|ol|pre|blockquote|section|article|h[1-6]"
_OTHER_TAGS = "b|i|u|em|strong|span|font|sup|sub|a|td|th|tbody|thead|center|html|body"
# Attributes must have values, or "K <a bit high, Na >130" would pass for a tag.
_TAG = re.compile(
    rf"""</?(?:(?P<line>{LINE_TAGS})|(?P<inline>{_OTHER_TAGS}))"""
    r"""(?:\s+[\w:-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++))*+\s*+/?>(?(line)(?:\r?\n)?)""",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&(?:amp;){0,3}(#\d{1,7};|#[xX][0-9A-Fa-f]{1,6};|[A-Za-z]\w{1,8};)")
_HL7 = {"F": "|", "S": "^", "T": "&", "R": "~", "E": "\\", "H": "", "N": ""}
_ESCAPE = re.compile(
    # A path of Windows is matched so that it stays. A: and P: are no drives, but the parts of a SOAP note.
    r"(?P<path>(?<![\w\\])(?:[C-NQRT-Z]:\\(?![nrt](?![a-z]))|\\\\[A-Za-z][a-z][\w.-]*+\\(?!\\|[nr](?![a-z])))\S*)"
    r"|(?P<line>\\\.(?:br|sp ?\d*)\\|(?:\\X0D\\)?\\X0A\\|\\X0D(?:0A)?\\|_x000D_(?:\r?\n|_x000A_)?|_x000A_)"
    r"|\\(?P<hl7>[FSTREHN])\\"
    r"|\\u(?P<unicode>(?![dD][89a-fA-F])[0-9A-Fa-f]{4})"
    r"|(?P<control>\\\\?r\\\\?n|\\\\?[nrt])"
)
# UTF-8 read as Windows-1252 or Latin-1: one of its lead bytes, then a continuation byte.
_LEADS = "ÂÃÄÅÎÏâïð"
_CONTINUATIONS = "\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ"
_GARBLED = re.compile(f"[A-Za-z]{{0,20}}+[{_LEADS}][{_CONTINUATIONS}][A-Za-z\xc0-\xff{_CONTINUATIONS}]{{0,40}}")
_HAS_GARBLED = re.compile(f"[{_LEADS}][{_CONTINUATIONS}]")

# Searching all text with a pattern would halve the speed of reading. Every blemish starts with one of a few bytes,
# so only the bytes that follow those are searched. C3 opens each of the `_LEADS` in UTF-8.
_FIRST_BYTES = b"\\&<_\xc3"
_WINDOW = 16
_OPENING = (
    r"^(?:\\[nrtu.XFSTREHN]|&#?\w{2,10};|_x000[AD]_|\xc3[\x82-\x85\x8e\x8f\xa2\xaf\xb0][\xc2\xc5\xc6\xcb\xe2]"
    rf"|</?(?i:{LINE_TAGS}|{_OTHER_TAGS})[\s/>])"
)
_CAN_BE_SECOND = np.ones(256, bool)
_CAN_BE_SECOND[list(b" _0123456789=\r\n")] = False
_BLOCK = 1 << 18  # bytes that stay in the processor's cache
_MOST_JUMPS = 200  # which take about as long as comparing a block


def may_be_escaped(notes: pa.Array) -> np.ndarray:
    """Tell quickly which notes, as large strings, `unescape` may change."""
    _, offsets, data = notes.buffers()
    ends = np.frombuffer(offsets, np.int64, len(notes) + 1, 8 * notes.offset)
    text, found = np.frombuffer(data or b"", np.uint8), np.zeros(len(notes), bool)
    starts = np.concatenate([np.empty(0, np.intp), *_possible_starts(text, ends[0], ends[-1])])
    for some in (starts[at : at + _BLOCK] for at in range(0, len(starts), _BLOCK)):
        windows = text.take(some[:, None] + np.arange(_WINDOW), mode="clip")
        cells = pa.Array.from_buffers(pa.binary(_WINDOW), len(some), [None, pa.py_buffer(windows)])
        opens = pc.match_substring_regex(cells.cast(pa.binary()), _OPENING).to_numpy(zero_copy_only=False)
        found[np.searchsorted(ends, some[opens], side="right") - 1] = True
    return found & notes.is_valid().to_numpy(zero_copy_only=False)


def _possible_starts(text: np.ndarray, first: int, end: int) -> Iterator[np.ndarray]:
    for start in range(first, end, _BLOCK):
        block = text[start : min(start + _BLOCK, end)].tobytes()
        starts = start + np.concatenate([_positions(block, mark) for mark in _FIRST_BYTES])
        yield starts[_CAN_BE_SECOND[text.take(starts + 1, mode="clip")]]


def _positions(block: bytes, mark: int) -> np.ndarray:
    """Find a rare byte by jumping from one to the next, and a common one by comparing all."""
    found: list[int] = []
    at = block.find(mark)
    while at >= 0:
        if len(found) == _MOST_JUMPS:
            return np.flatnonzero(np.frombuffer(block, np.uint8) == mark)
        found.append(at)
        at = block.find(mark, at + 1)
    return np.array(found, np.intp)


def unescape(note: str) -> str:
    r"""Return a note with its escapes, entities, tags and mojibake read as what they stand for.

    Examples
    --------
    >>> unescape(r"No fever<br>Doesn&#39;t wheeze.\nH&P: BP <120, see C:\new")
    "No fever\nDoesn't wheeze.\nH&P: BP <120, see C:\\new"
    """
    if "\\" in note or "_x000" in note:
        has_line_breaks = "\n" in note.strip()
        note = _ESCAPE.sub(lambda found: _escaped(found, has_line_breaks), note)
    return without_mojibake(without_tags(note))


def without_tags(note: str) -> str:
    """Replace entities and HTML's usual tags, and keep the note's own line breaks."""
    note = _ENTITY.sub(_entity, note)
    closed = {name.lower() for name in re.findall(r"</(\w+)", note)}
    return _TAG.sub(lambda found: _tag(found, closed), note)


def without_mojibake(note: str) -> str:
    """Mend the words of a note whose UTF-8 was once read as Windows-1252."""
    if note.isascii() or not _HAS_GARBLED.search(note):
        return note
    return _GARBLED.sub(lambda found: _mended(found[0]), note)


def _escaped(found: re.Match[str], has_line_breaks: bool) -> str:
    match found.lastgroup:
        case "line":
            return "\n"
        case "hl7":
            return _HL7[found["hl7"]]
        case "unicode":
            return chr(int(found["unicode"], 16))
        case "control":
            # Where line breaks were not escaped, and for tabs anywhere, "nausea\tremor" is a slip for a slash.
            is_tab, following = found[0].endswith("t"), found.string[found.end() : found.end() + 1]
            is_slip = (following.islower() and is_tab) or (has_line_breaks and (following.islower() or not following))
            return found[0] if is_slip else "\t" if is_tab else "\n"
    return found[0]


def _entity(found: re.Match[str]) -> str:
    is_entity = found[1].startswith("#") or found[1] in html5
    return html.unescape(f"&{found[1]}").replace("\xa0", " ") if is_entity else found[0]


def _tag(found: re.Match[str], closed: set[str]) -> str:
    if found["line"]:
        return "\n"
    name = found["inline"].lower()
    if name not in closed:  # <a> and <b> may be a writer's own labels
        return found[0]
    return " " if name in ("td", "th") else ""


@lru_cache(maxsize=4096)
def _mended(word: str) -> str:
    from ftfy import fix_encoding

    return fix_encoding(word)
