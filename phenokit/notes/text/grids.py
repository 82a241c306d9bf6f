"""Reading questionnaires whose Yes and No stand once, in a header row, above columns of ticks."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from phenokit.notes.match.lexicon import Words
from phenokit.notes.match.patterns import OTHER, Vocabulary
from phenokit.notes.text.layout import BOX, BULLET, UNFINISHED, Page
from phenokit.notes.text.spans import NO_SPANS, Spans
from phenokit.notes.text.tokens import GLUED, LINE, NOTE, SPACE, Tokens
from phenokit.notes.text.words import IN_CONCEPT

_LISTS = ("yes_column", "no_column", "tick", "box_opening", "cell_wall")
_YES, _NO, _TICK, _OPENING, _WALL = (1 << bit for bit in range(len(_LISTS)))
# The word as which the rules see a tick under No.
_TICKED_NO = "⊝"
_LONGEST_HEADER, _LONGEST_ROW = 14, 60
# A grid ends after this many lines in a row without a tick.
_MOST_UNTICKED = 3


class Grids:
    """The word lists that describe a grid."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        lists = [[phrase[0] for phrase in vocabulary.phrases([f"<{name}>"])] for name in _LISTS]
        ((self._ticked_no,),) = vocabulary.phrases([_TICKED_NO])
        self._kinds = np.zeros(len(vocabulary.ids) + 1, np.uint8)  # the last serves words that are added later
        for bit, ids in enumerate(lists):
            self._kinds[ids] |= 1 << bit

    def read_ticks(self, tokens: Tokens, words: Words, page: Page) -> Spans:
        """Return the ticked rows. Their marks are rewritten in `words`, since only its column gives a tick meaning."""
        kind = self._kinds.take(words.cue, mode="clip")
        titles = np.flatnonzero(kind & (_YES | _NO))
        left, right = titles[:-1], titles[1:]
        adjacent = (right - left == 1) | ((right - left == 2) & (kind[left + 1] == _WALL))
        paired = adjacent & (kind[left] != kind[right]) & (tokens.gap[left + 1] < LINE) & (tokens.gap[right] < LINE)
        if not paired.any():
            return NO_SPANS
        lines = np.append(np.flatnonzero(tokens.gap >= LINE), len(tokens))
        role = page.records["role"]
        rows: list[tuple[int, int]] = []
        for columns in zip(left[paired].tolist(), right[paired].tolist(), strict=True):
            line = int(np.searchsorted(lines, columns[0], "right")) - 1
            header = slice(lines[line], lines[line + 1])
            if header.stop - header.start > _LONGEST_HEADER or (rows and rows[-1][1] > header.start):
                continue
            if np.count_nonzero(kind[header] & (_TICK | _OPENING)) > 1 or (words.shape[header] & IN_CONCEPT).any():
                continue  # a question with its own answer
            for first, stop, ticks in _rows(tokens, kind, lines[line + 1 :]):
                boxes = first + np.flatnonzero(kind[first:stop] & _OPENING)
                if len(boxes) and (words.shape[boxes[0] : boxes[-1]] & IN_CONCEPT).any():
                    break  # each concept has a box of its own
                chosen = {_column(tokens, kind, columns, header.start, first, stop, tick) for tick in ticks}
                marks = (role[page.place[first:stop]] & BOX != 0) | (kind[first:stop] & _TICK != 0)
                words.cue[first:stop][marks] = words.cue[list(columns)] = OTHER
                if [kind[columns[column]] for column in chosen if column in (0, 1)] == [_NO]:
                    words.cue[ticks[0]] = self._ticked_no
                role[page.place[list(columns)]] &= ~UNFINISHED
                role[page.place[first]] = BULLET
                rows.append((first, stop))
        firsts, stops = np.array(rows, np.int64).reshape(-1, 2).T
        return Spans(firsts, stops, np.zeros(len(rows), np.int64))


def _rows(tokens: Tokens, kind: np.ndarray, lines: np.ndarray) -> Iterator[tuple[int, int, list[int]]]:
    """Yield the first and stop token and the ticks of each ticked line, as far as the grid goes."""
    unticked = 0
    for first, stop in pairwise(lines):
        titles = np.bitwise_or.reduce(kind[first:stop]) & (_YES | _NO)
        if tokens.gap[first] == NOTE or unticked == _MOST_UNTICKED or titles == _YES | _NO:
            return
        ticks = [
            at
            for at in (first + np.flatnonzero(kind[first:stop] & _TICK)).tolist()
            if _stands_apart(tokens, kind, at, first, stop)
        ]
        unticked = 0 if ticks else unticked + 1
        if ticks and stop - first <= _LONGEST_ROW:
            yield first, stop, ticks


def _stands_apart(tokens: Tokens, kind: np.ndarray, at: int, first: int, stop: int) -> bool:
    """Tell a tick from the x of "cough x 3 days" and "x-ray"."""
    before = at == first or tokens.gap[at] > SPACE or kind[at - 1] & (_OPENING | _WALL)
    after = at + 1 == stop or tokens.gap[at + 1] > GLUED or kind[at - 1] & _OPENING or kind[at + 1] & _WALL
    return bool(kind[at] & _OPENING or (before and after))


def _column(
    tokens: Tokens, kind: np.ndarray, columns: tuple[int, int], header: int, first: int, stop: int, tick: int
) -> int:
    """Return the column of a tick: by the order of the boxes, else by cells, else by the nearest title."""
    boxes = np.flatnonzero(kind[first:stop] & _OPENING) + first
    if len(boxes) > 1:
        return int(np.searchsorted(boxes, tick, "right")) - 1
    row, titles = _before(tokens, first, tick), [_before(tokens, header, title) for title in columns]
    for wall in "|\t":
        cells = [title.count(wall) for title in titles]
        if cells[0] != cells[1]:
            return cells.index(row.count(wall)) if row.count(wall) in cells else -1
    widths = tokens.end[list(columns)] - tokens.start[list(columns)]
    middles = [len(title.expandtabs()) + (width - 1) / 2 for title, width in zip(titles, widths, strict=True)]
    return round((len(row.expandtabs()) - middles[0]) / (middles[1] - middles[0]))


def _before(tokens: Tokens, first: int, at: int) -> str:
    """Return the text of a line up to a token, with its indent."""
    start = tokens.byte_start[first]
    floor = start - min(int(tokens.indent[first]), tokens.start[first])
    indent = tokens.data[floor:start].tobytes().decode(errors="ignore")
    return indent[len(indent.rstrip(" \t\xa0")) :] + tokens.data[start : tokens.byte_start[at]].tobytes().decode()
