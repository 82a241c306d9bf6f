"""Splitting text into cells where its quotes may be the writer's or the text's own."""

import re
from collections.abc import Callable
from typing import NamedTuple

_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")
_DOUBLED = r'"((?:[^"]++|"")*+)'
_ESCAPED = r'"((?:[^"\\]++|\\(?s:.))*+)'  # as Spark and MySQL write a quote


class Record(NamedTuple):
    """The cells from one place in a text up to `end`, just past `line_end`. `quoted` holds positions."""

    cells: list[str]
    end: int
    line_end: str
    quoted: frozenset[int] = frozenset()


class Splitter:
    """Reads a record in two ways: with quotes around cells, or as one line whatever quotes it holds."""

    def __init__(self, separator: str, width: int) -> None:
        self._separator, self._width = separator, width
        mark = re.escape(separator)
        pad = "" if separator == " " else " *+"
        self._cell = {
            body: re.compile(rf'(?:{pad}{body}"{pad}|(?!{pad}")([^{mark}\r\n]*+))({mark}|\r\n?|\n|\Z)')
            for body in (_DOUBLED, _ESCAPED)
        }
        self._left_open = re.compile(rf'(?:(?:{pad}{_DOUBLED}"{pad}|(?!")[^{mark}\r\n]*+){mark})*+{pad}{_DOUBLED}\Z')

    def line(self, text: str, start: int) -> Record:
        """Split one line at every separator."""
        found = _LINE.match(text, start)
        assert found
        return Record(found[1].split(self._separator), found.end(), found[2])

    def quoted(self, text: str, start: int) -> Record | None:
        """Split a record whose cells may be in quotes, or return None if a quote that opens a cell does not end it."""
        record = self._record(text, start, _DOUBLED, lambda cell: cell.replace('""', '"'))
        if record and len(record.cells) == self._width and not any(cell.endswith("\\") for cell in record.cells):
            return record
        escaped = self._record(text, start, _ESCAPED, lambda cell: re.sub(r"(?s)\\(.)", r"\1", cell))
        fits = escaped and len(escaped.cells) == self._width and '\\"' in text[start : escaped.end]
        return escaped if fits else record

    def is_left_open(self, text: str, start: int) -> bool:
        """Tell whether the text ends inside a quoted cell of the record at `start`."""
        if self._left_open.match(text, start):
            return True
        opening = text.find('"', start)
        return bool(re.compile(_ESCAPED + r"\Z").match(text, opening))

    def _record(self, text: str, start: int, body: str, unquote: Callable[[str], str]) -> Record | None:
        cells: list[str] = []
        quoted = set()
        while found := self._cell[body].match(text, start):
            inside, bare, after = found.groups()
            if inside is not None:
                quoted.add(len(cells))
            cells.append(bare if inside is None else unquote(inside))
            start = found.end()
            if after != self._separator:
                return Record(cells, start, after, frozenset(quoted))
        return None


def without_quotes(line: Record) -> Record:
    """Take the quotes from each cell of a line that stands wholly in them."""
    quoted = frozenset(at for at, cell in enumerate(line.cells) if re.fullmatch(_DOUBLED + '"', cell.strip(" ")))
    cells = [cell.strip(" ")[1:-1].replace('""', '"') if at in quoted else cell for at, cell in enumerate(line.cells)]
    return line._replace(cells=cells, quoted=quoted)
