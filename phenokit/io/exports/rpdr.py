"""The reports of Mass General Brigham's Research Patient Data Registry."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.tables.delimited import Delimited
from phenokit.io.tables.irregular import is_footer
from phenokit.io.tables.raw import LONGEST_ROW, from_rows, reject_malformed

_END = "[report_end]"


class Reports(Delimited):
    """Pipe-separated fields, the last of which runs over many lines, unquoted, up to ``[report_end]``."""

    def _batches(self, positions: list[int], account: Accounting) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        (self._line, blocks), rest = self.body(account), ""
        self._has_marks = False
        for block in blocks:
            *pieces, rest = (rest + self.decode(block).replace("\r\n", "\n").replace("\r", "\n")).split(_END)
            if len(rest) > LONGEST_ROW:
                raise InputError(f"{self.name}, line {self._line}, has no {_END} within 256 MB. Export it again.")
            self._has_marks |= bool(pieces)  # without any, it may be an ordinary table with one line a report
            found = [report for piece in pieces for report in self._reports(piece, True, account)]
            found += [] if block else self._reports(rest, False, account)
            yield from_rows([fields for _, fields in found], positions), np.array([at for at, _ in found], np.int64)

    def _reports(self, piece: str, ended: bool, account: Accounting) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and fields of the report before an end mark, or of each in a file without marks."""
        pipes = self.position("report_text" if self.has("report_text") else "comments")
        head = rf"(?<=\n)(?=\d+\|(?:[^|\n]*\|){{{pipes - 1}}})(?=.*\|\d+/\d+/\d{{4}} \d+:)"
        reports = re.split(head, piece) if piece.count("|") >= 2 * pipes else [piece]
        for number, report in enumerate(reports, 1):
            whole = report.lstrip("\n |")
            line = self._line + report.count("\n", 0, len(report) - len(whole))
            self._line += report.count("\n")
            *fields, text = whole.split("|", pipes)
            if len(fields) == pipes and not any("\n" in field for field in fields):
                is_closed = ended and number == len(reports)
                if not is_closed and (self._has_marks or "\n" in text.strip()):
                    raise InputError(f"{self.name}, line {line}, has a report without {_END}. Copy the file again.")
                yield line, [*fields, text.strip()]
            elif whole.strip() and not is_footer([whole]):
                raise InputError(
                    f"{self.name}, line {line}, has text that belongs to no report, so one may be cut. "
                    "Copy the file again."
                )
            elif whole:
                reject_malformed(account, line)
