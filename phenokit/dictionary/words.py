"""The bundled lists of real words. dictionaries/words/README.md gives their sources."""

import gzip
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
import numpy.typing as npt

from phenokit.dictionary.files import bundled_folder

ListName = Literal["real", "familiar", "everyday"]


def by_length(words: Sequence[str]) -> Iterator[tuple[npt.NDArray[np.intp], npt.NDArray[np.bytes_]]]:
    """Yield the positions of the words of each length, and those words as an array of bytes of that width."""
    letters = np.frombuffer("".join(words).encode("ascii", "replace"), np.uint8)
    lengths = np.fromiter(map(len, words), np.intp, len(words))
    starts = lengths.cumsum() - lengths
    for length in np.unique(lengths[lengths > 0]).tolist():
        positions = np.flatnonzero(lengths == length)
        yield positions, letters[starts[positions, None] + np.arange(length)].view(f"S{length}").ravel()


class WordList:
    """A set of lower-case ASCII words, searched in the bytes of its file: a tenth of a set's memory, and no start-up.

    The file has one word on each line, in order of length and then of the alphabet, with an empty line between lengths.
    """

    def __init__(self, path: Path) -> None:
        self._blocks: dict[int, npt.NDArray[np.bytes_]] = {}
        for block in gzip.decompress(path.read_bytes()).split(b"\n\n"):
            length = len(block.partition(b"\n")[0])
            self._blocks[length] = np.frombuffer(block.replace(b"\n", b""), dtype=f"S{length}")

    @staticmethod
    def write(words: Iterable[str], path: Path) -> None:
        """Write `words` in the form that the constructor reads."""
        ordered = sorted(set(words), key=lambda word: (len(word), word))
        blocks = (b"\n".join(block.tolist()) for _, block in by_length(ordered))
        path.write_bytes(gzip.compress(b"\n\n".join(blocks), mtime=0))

    def holds(self, words: Sequence[str]) -> npt.NDArray[np.bool_]:
        """Mark the `words` that are in the list."""
        found = np.zeros(len(words), dtype=bool)
        for positions, asked in by_length(words):
            if (block := self._blocks.get(asked.itemsize)) is not None:
                found[positions] = block.take(block.searchsorted(asked), mode="clip") == asked
        return found

    def __contains__(self, word: str) -> bool:
        asked, block = word.encode("ascii", "replace"), self._blocks.get(len(word))
        return block is not None and bool(block[min(int(block.searchsorted(asked)), len(block) - 1)] == asked)

    def __iter__(self) -> Iterator[str]:
        for block in self._blocks.values():
            yield from map(bytes.decode, block.tolist())


def _path(name: ListName) -> Path:
    return bundled_folder() / "words" / f"{name}.txt.gz"


@cache
def word_list(name: ListName) -> WordList:
    """Return a bundled list: every "real" word, those "familiar" from clinical writing, or the "everyday" ones.

    Examples
    --------
    >>> word_list("real").holds(["ectopic", "excema"]).tolist()
    [True, False]
    """
    return WordList(_path(name))


@cache
def word_lists_fingerprint() -> str:
    """Return a hash of the lists that spelling correction uses."""
    return hashlib.sha256(_path("real").read_bytes() + _path("familiar").read_bytes()).hexdigest()[:32]
