import pytest

from phenokit.core import revision
from phenokit.core.revision import DRAFT, locked, publish


def fill(folder, **files):
    for name, text in files.items():
        (path := folder / name.replace("__", "/")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("steps", [0, 1, 2])
def test_the_next_run_completes_a_replacement_that_was_cut_short(tmp_path, monkeypatch, steps):
    def move_until_killed(source, target):
        if len(moved) == steps:
            raise KeyboardInterrupt
        moved.append(move(source, target))

    fill(tmp_path, done="old", table="old", extra="old", model__a="old", model__mine="mine")
    fill(tmp_path / DRAFT, done="new", table="new", page="new", model__a="new")
    move, moved = revision._move, []
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt), locked(tmp_path, "done"):
        patch.setattr(revision, "_move", move_until_killed)
        publish(tmp_path, "done", [tmp_path / "extra", tmp_path / "table"])
    assert not (tmp_path / "done").exists()
    with locked(tmp_path, "done", "results"):
        assert contents(tmp_path) == dict.fromkeys(["done", "table", "page", "model/a"], "new") | {"model/mine": "mine"}
