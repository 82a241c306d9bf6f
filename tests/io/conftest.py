import pytest


@pytest.fixture
def write(tmp_path):
    """Write a file under a temporary folder, from its lines."""

    def run(name, *lines):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
        return path

    return run


@pytest.fixture
def rows():
    """Return some columns of records as lines of text, after checking that every row is accounted for."""

    def run(records, *columns):
        default = {"notes": ["date", "text"], "codes": ["date", "system", "code"], "patients": ["birth_date", "sex"]}
        found = [row for batch in records.batches() for row in batch.to_pylist()]
        account = records.accounting
        assert account.read - account.dropped.total() == account.kept == len(found)
        return [" ".join(str(row[name]) for name in columns or ["patient_id", *default[records.kind]]) for row in found]

    return run
