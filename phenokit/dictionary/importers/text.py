"""Streaming a vocabulary's text file, compressed or not."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError
from phenokit.core.output import StrPath
from phenokit.core.progress import progress
from phenokit.io import Accounting
from phenokit.io.tables.raw import FileTable


class TextFile(FileTable):
    """A file as a table whose one column holds its lines."""

    def __init__(self, path: StrPath, encoding: str | None = None) -> None:
        if not Path(path).expanduser().is_file():
            raise InputError(f"There is no file {path}. Give the path of a file on this machine.")
        super().__init__(Path(path).expanduser(), encoding)
        self.header = ["line"]

    def pieces(self) -> Iterator[bytes]:
        """Yield the text in whole lines, a few megabytes at a time, under a progress bar."""
        account, shown = Accounting(), 0.0
        with progress(f"Reading {self.path.name}", 1) as advance:
            for block in self.blocks(account):
                yield block
                advance(account.fraction - shown)
                shown = account.fraction

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line that is not empty, trimmed, with its number."""
        for (lines,), numbers in self._batches([0], Accounting()):
            yield from filter(lambda pair: pair[1], zip(numbers.tolist(), lines.to_pylist(), strict=True))

    def error(self, line: int, problem: str) -> InputError:
        """Return the error to raise for one line."""
        return InputError(f"{self.name}, line {line}: {problem}")

    def _batches(self, positions: list[int], account: Accounting) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        first = 1
        for block in self.pieces():
            lines = [self.decode(line).strip() for line in block.splitlines()]
            yield [pa.array(lines, pa.string())], np.arange(first, first + len(lines))
            first += len(lines)
