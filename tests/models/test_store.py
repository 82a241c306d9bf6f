import json
import stat
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import phenokit as pk
from phenokit.core.formats import Format
from phenokit.models import store
from phenokit.models.store import Stored, adding

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models_v1"


@dataclass
class Box(Stored):
    format = Format("test.box")
    content: object
    unit: str = "g"


def round_trip(content, folder):
    Box(content).save(folder)
    return pk.load_model(folder)


@pytest.fixture
def saved(tmp_path):
    Box({"weights": np.arange(1000.0), "rate": 0.25}).save(tmp_path / "model")
    return tmp_path / "model"


_plain = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(st.recursive(_plain, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(_plain, inner)))
def test_plain_values_come_back_as_they_were(tmp_path, content):
    assert repr(round_trip(content, tmp_path / "model").content) == repr(content)


def test_arrays_tables_and_nested_objects_come_back(tmp_path):
    frame = pd.DataFrame({"a": [1.5, np.nan], "b": ["x", "é"]}, index=pd.Index(["007", "8"], name="feature"))
    matrix, phenotype = sparse.csc_array(np.eye(3, dtype=np.float32)), pk.Phenotype("y", "ICD*", ["a", "b"], sex="male")
    box = round_trip([frame, frame["a"], matrix, phenotype, Box(np.float32(2)), np.array(["a"])], tmp_path / "model")
    pd.testing.assert_frame_equal(box.content[0], frame)
    pd.testing.assert_series_equal(box.content[1], frame["a"])
    assert (box.content[2].format, box.content[2].dtype, (box.content[2] != matrix).nnz) == ("csc", np.float32, 0)
    assert (box.content[3], box.content[4].content, box.content[5].tolist()) == (phenotype, 2, ["a"])


def test_arrays_of_any_size_and_layout_come_back(tmp_path):
    grid = np.arange(30_000.0).reshape(100, 300)
    arrays = [grid, grid[:3, :2].T, np.array(2.5), np.zeros((0, 3)), grid[0] > 4, grid[1], np.array(["ab", "c"])]
    for loaded, array in zip(round_trip(arrays, tmp_path / "model").content, arrays, strict=True):
        np.testing.assert_array_equal(loaded, array, strict=True)


def test_the_folder_holds_json_and_arrays_for_its_owner_only(saved):
    assert {file.name: stat.S_IMODE(file.stat().st_mode) for file in saved.iterdir()} == {
        "model.json": 0o600,
        "arrays.npz": 0o600,
    }
    manifest = json.loads((saved / "model.json").read_text())
    assert (manifest["format_version"], manifest["provenance"]["versions"]["phenokit"]) == (2, pk.__version__)


def test_what_cannot_be_saved_leaves_the_old_model(saved):
    with pytest.raises(pk.PhenokitError, match="cannot be saved"):
        Box(object()).save(saved)
    assert pk.load_model(saved).content["rate"] == 0.25


def test_a_manifest_that_an_editor_rewrote_still_opens(saved):
    manifest = json.loads((saved / "model.json").read_text())
    (saved / "model.json").write_text(json.dumps(manifest, indent=4, sort_keys=True), "utf-8-sig", newline="\r\n")
    assert pk.load_model(saved / "model.json").content["rate"] == 0.25


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("model.json", lambda old: old.replace(b'"format_version": 2', b'"format_version": 9'), "version 9.*Upgrade"),
        ("model.json", lambda old: old.replace(b"0.25", b"0.35"), "damaged"),
        ("model.json", lambda old: old[:100], "damaged"),
        ("model.json", lambda old: b"[]", "damaged"),
        ("model.json", None, "holds no model.json"),
        ("arrays.npz", lambda old: old[:-50], "damaged"),
        ("arrays.npz", lambda old: old[:2000] + b"x" + old[2001:], "damaged"),
        ("arrays.npz", None, "damaged"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(saved, file, change, message):
    if change:
        (saved / file).write_bytes(change((saved / file).read_bytes()))
    else:
        (saved / file).unlink()
    with pytest.raises(pk.InputError, match=message):
        pk.load_model(saved)


def test_a_model_of_an_unknown_kind_is_refused(saved, monkeypatch):
    monkeypatch.delitem(store._DECLARED, "test.box")
    with pytest.raises(pk.InputError, match=r"'test\.box', which this phenokit lacks"):
        pk.load_model(saved)


def test_each_part_is_migrated_from_its_own_version_and_a_newer_one_is_refused(tmp_path, monkeypatch):
    Box(Box(1)).save(tmp_path / "old")
    with monkeypatch.context() as later:
        later.setattr(Box, "format", Format("test.box", migrations=(adding(unit="kg"),)))
        assert pk.load_model(tmp_path / "old") == Box(Box(1, "kg"), "kg")
        Box(1).save(tmp_path / "new")
        assert pk.load_model(tmp_path / "new") == Box(1, "g")
    with pytest.raises(pk.InputError, match=r"version 2.*Upgrade"):
        pk.load_model(tmp_path / "new")


def test_a_subclass_does_not_take_over_loading(tmp_path):
    class MAP(pk.MAP):
        pass

    loaded = pk.load_model(FIXTURES / "MAP")
    assert type(loaded) is pk.MAP
    loaded.__class__ = MAP
    with pytest.warns(pk.PhenokitWarning, match="will open as a plain MAP"):
        loaded.save(tmp_path / "model")
    assert type(pk.load_model(tmp_path / "model")) is pk.MAP


def test_a_subclass_with_a_format_of_its_own_opens_as_itself(tmp_path):
    class SiteMAP(pk.MAP):
        format = Format("test.site_map")

    model = pk.load_model(FIXTURES / "MAP")
    model.__class__ = SiteMAP
    model.save(tmp_path / "model")
    assert type(pk.load_model(tmp_path / "model")) is SiteMAP
