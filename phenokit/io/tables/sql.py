"""The result of a query, fetched a batch at a time through the user's own connection."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.tables.containers import hash_columns
from phenokit.io.tables.raw import RawTable, from_rows, rows_per_batch

_Fetch = Callable[[int], Sequence[Sequence[Any]]]


class Query(RawTable):
    """A query on a DB-API connection, or on a SQLAlchemy engine or connection. Each pass runs it again."""

    name = "the query"
    stores_names = True

    def __init__(self, query: object, connection: Any) -> None:
        if not isinstance(query, str):
            raise InputError(f"With a connection, give the text of a SQL query, not {type(query).__name__}.")
        if not any(hasattr(connection, method) for method in ("cursor", "execution_options")):
            raise InputError("connection must be an open DB-API connection, or a SQLAlchemy engine or connection.")
        self._query, self._connection = query.strip().rstrip(";"), connection
        self._digests: list[bytes] | None = None
        self._promised = False
        self._is_psycopg = any(kind.__module__.startswith("psycopg") for kind in type(connection).__mro__)
        # In autocommit mode PostgreSQL works out a cursor's whole result before it gives the first row.
        probe = f"SELECT * FROM ({self._query}\n) AS probe LIMIT 0" if self._is_psycopg else self._query
        with self._run(probe) as (names, fetch):
            fetch(1)  # psycopg2 learns the columns only with the first row
            self.header = [str(name) for name in names()]

    @contextmanager
    def _run(self, query: str) -> Iterator[tuple[Callable[[], Sequence[str]], _Fetch]]:
        connection = self._connection
        try:
            with ExitStack() as stack:
                if hasattr(connection, "execution_options"):
                    if not hasattr(connection, "exec_driver_sql"):
                        connection = stack.enter_context(connection.connect())
                    options = {"stream_results": True, "no_parameters": True}
                    result = stack.enter_context(connection.exec_driver_sql(query, execution_options=options))
                    yield result.keys, result.fetchmany
                else:
                    cursor = stack.enter_context(closing(self._cursor()))
                    cursor.execute(query)
                    yield lambda: [column[0] for column in cursor.description], cursor.fetchmany
        except InputError:
            raise
        except Exception as error:  # every driver has exceptions of its own
            raise InputError(f"The query failed: {_safe_message(error)}. Try it in your database's client.") from None

    def _cursor(self) -> Any:
        if self._is_psycopg:
            # Without a name, the cursor would bring the whole result into memory.
            return self._connection.cursor(f"phenokit_{uuid.uuid4().hex}", withhold=self._connection.autocommit)
        return self._connection.cursor()

    @property
    def fingerprint(self) -> str:
        if self._digests is None:
            for _ in self._batches([], Accounting()):
                pass
        self._promised = True
        return hashlib.sha256(repr((self.header, self._digests)).encode()).hexdigest()

    def _batches(self, positions: list[int], account: Accounting) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        digests: list[bytes] = []
        with self._run(self._query) as (_, fetch):
            row, size = 1, 100
            while rows := fetch(size):
                columns = from_rows(rows, list(range(len(self.header))))
                digests.append(hash_columns(columns))
                self._hold_to_fingerprint(digests, len(digests))
                yield [columns[at] for at in positions], np.arange(row, row + len(rows))
                row, size = row + len(rows), min(50_000, rows_per_batch(len(rows), sum(c.nbytes for c in columns)))
        self._hold_to_fingerprint(digests, None)
        self._digests = digests

    def _hold_to_fingerprint(self, digests: list[bytes], count: int | None) -> None:
        # A job that resumes by position would otherwise lose some rows and repeat others.
        if self._promised and self._digests is not None and digests != self._digests[:count]:
            raise InputError(
                "The query gave other rows, or another order, when it was run again. "
                "End it with ORDER BY on a unique key, on data that do not change meanwhile."
            )


def _safe_message(error: Exception) -> str:
    """Return the database's words where they are about the query. Those about the data may quote a note."""
    error = getattr(error, "orig", None) or error
    kinds = {kind.__name__ for kind in type(error).__mro__}
    first_line = str(error).strip().partition("\n")[0]
    about_query = kinds & {"ProgrammingError", "InterfaceError", "OperationalError"} and "decode" not in first_line
    return f"{type(error).__name__}: {first_line}" if about_query else type(error).__name__
