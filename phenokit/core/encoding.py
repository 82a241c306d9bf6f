"""Turning the bytes of users' files into text. UTF-8, UTF-16 with its mark and Windows-1252 need no setting."""

from pathlib import Path

from phenokit.core.errors import InputError

_UNMARKED = ("utf-8", "cp1252")


def marked_encoding(start: bytes) -> str | None:
    """Return the encoding that a byte-order mark among a file's first four bytes declares."""
    if start.isascii():
        return None
    from bs4.dammit import EncodingDetector

    return EncodingDetector.strip_byte_order_mark(start)[1]


def decoded(content: bytes, encoding: str | None = None) -> str:
    """Return a file, or some whole lines of one, as text. Raise `UnicodeError` if it is in no ordinary encoding.

    Examples
    --------
    >>> {decoded("Ménière’s".encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")}
    {'Ménière’s'}
    """
    if encoding or content.isascii():
        return content.decode(encoding or "ascii").removeprefix("\ufeff")
    return _decoded(content)[0]


def as_utf8(lines: bytes) -> bytes:
    """Return some whole lines of a file without a byte-order mark in UTF-8, sparing the copy if they already are."""
    if lines.isascii():
        return lines
    text, encoding = _decoded(lines)
    return lines if encoding == "utf-8" else text.encode()


def _decoded(content: bytes) -> tuple[str, str]:
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(content, user_encodings=list(_UNMARKED))
    # Past the encodings that it is given, the library guesses.
    is_ordinary = found.original_encoding in (marked_encoding(content[:4]), *_UNMARKED)
    if found.unicode_markup is None or found.contains_replacement_characters or not is_ordinary:
        raise UnicodeError
    return found.unicode_markup, str(found.original_encoding)


def read_text(path: Path) -> str:
    """Return the whole of a small file, such as a study file or a rule file."""
    try:
        return decoded(path.read_bytes())
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.") from None
