import os
import sqlite3
from contextlib import ExitStack, closing

import pytest

import phenokit as pk

NOTES = """
    SELECT n::bigint AS patient_id, n AS note_id, timestamp '2020-03-25 23:59' AS date, 'Rash 5% ' || n AS text
    FROM generate_series(1, 3000) n
"""


@pytest.fixture(params=["psycopg", "autocommit", "engine", "connection"])
def postgres(request):
    dsn = os.environ.get("PHENOKIT_TEST_POSTGRES") or pytest.skip("PHENOKIT_TEST_POSTGRES names no PostgreSQL server")
    psycopg = pytest.importorskip("psycopg")
    with ExitStack() as stack:
        if request.param in ("psycopg", "autocommit"):
            yield stack.enter_context(closing(psycopg.connect(dsn, autocommit=request.param == "autocommit")))
        else:
            engine = pytest.importorskip("sqlalchemy").create_engine(
                "postgresql+psycopg://", creator=lambda: psycopg.connect(dsn)
            )
            stack.callback(engine.dispose)
            yield engine if request.param == "engine" else stack.enter_context(engine.connect())


def test_postgres_rows_arrive_in_batches(postgres, rows):
    notes = pk.read_notes(NOTES + ";", connection=postgres)
    assert len(notes.fingerprint) == 32
    assert rows(notes) == [f"{n} 2020-03-25 Rash 5% {n}" for n in range(1, 3001)]


@pytest.mark.parametrize("postgres", ["psycopg", "engine", "connection"], indirect=True)
def test_postgres_is_asked_only_for_the_rows_that_are_used(postgres):
    # The server fails at row 200,000, so a client that fetched everything first would give no batch.
    query = (
        "SELECT 1 / (200000 - n) AS patient_id, current_date AS date, 'L209' AS code FROM generate_series(1, 200000) n"
    )
    batches = pk.read_codes(query, connection=postgres).batches()
    assert next(batches)["code"][0].as_py() == "L20.9"
    with pytest.raises(pk.InputError, match=r"DivisionByZero|DataError"):
        list(batches)


def test_postgres_types_and_layouts(postgres, rows):
    query = """SELECT (-7000818053728441484)::numeric AS person_id, date '2200-01-01' AS condition_start_date,
        'V103'::char(7) AS condition_source_value, 'ICD9CM' AS vocabulary_id"""
    assert rows(pk.read_codes(query, connection=postgres)) == ["-7000818053728441484 2200-01-01 ICD9CM V10.3"]
    query = "SELECT '00000000-0000-0000-0000-000000000007'::uuid AS patient_id, NULL AS sex"
    assert rows(pk.read_patients(query, connection=postgres)) == ["00000000-0000-0000-0000-000000000007 None None"]


def test_postgres_errors_do_not_quote_the_data(postgres):
    with pytest.raises(pk.InputError, match="query failed") as caught:
        query = "SELECT (chr(115) || 'ecret' || n)::int AS patient_id FROM generate_series(1, 1) n"
        pk.read_patients(query, connection=postgres).to_frame()
    assert "secret" not in str(caught.value) and caught.value.__suppress_context__


def test_sqlite_and_a_result_that_changes(rows):
    with closing(sqlite3.connect(":memory:")) as store:
        with pytest.raises(pk.InputError, match="no such table: notes"):
            pk.read_notes("SELECT * FROM notes", connection=store)
        store.execute("CREATE TABLE notes AS SELECT 7 AS mrn, '2020-03-25' AS date, 'Rash' AS text")
        notes = pk.read_notes("SELECT * FROM notes", connection=store, columns={"patient_id": "mrn"})
        assert notes.fingerprint and rows(notes) == ["7 2020-03-25 Rash"]
        store.execute("UPDATE notes SET text = 'Itch'")
        with pytest.raises(pk.InputError, match="ORDER BY"):
            rows(notes)
