import json
import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import phenokit as pk
from phenokit.atopic_dermatitis import AtopicClassifier, Recipe, gold_classes, run_paper
from phenokit.atopic_dermatitis.paper import split_patients
from phenokit.simulate.atopic import simulate_registry

SITE, ELSEWHERE = simulate_registry(250), simulate_registry(200, random_state=1)


def tables(site):
    return {"notes": site.notes, "codes": site.codes, "patients": site.patients}


def labels(site):
    return (gold_classes(site.sheet)["HR"] != "negative").astype(int)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("paper")


@pytest.fixture(scope="module")
def results(out):
    return run_paper(SITE.sheet, **tables(SITE), out=out, methods=["adaptive lasso"])


def test_tables_agree_with_a_recount(results):
    people, table = results.patients, results.tables
    case = people.HR.isin(["definite", "probable"])
    assert table["I"].set_index("criteria").at["HR", "positive"] == case.sum()
    women = SITE.patients.set_index("patient_id").sex == "female"
    assert table["III"].set_index("feature").at["Sex (female)", "HR positive"] == (women & case).sum()
    held, called = people.split == "validation", people.HR_probability >= 0.5
    row = table["IV"].set_index("model").loc["lasso, code+NLP"]
    assert row.ppv == pytest.approx(case[held & called].mean())
    assert row.sensitivity == pytest.approx(called[held & case].mean())
    assert row.ppv_low < row.ppv < row.ppv_high
    assert table["V"].set_index("feature").coefficient.to_dict() == results.models["HR"].top_features().to_dict()


def test_the_test_split_is_scored_only_on_request(results):
    assert set(results.tables["IV"].split) == set(results.tables["VI"].split) == {"validation"}
    asked = run_paper(SITE.sheet, **tables(SITE), methods=[], score_test=True)
    assert set(asked.tables["IV"].split) == {"validation", "test"}
    pd.testing.assert_frame_equal(asked.patients, results.patients)


def test_only_the_training_split_is_trained_on(results):
    training = results.patients.index[results.patients.split == "train"]
    recipe = Recipe(reference_date=results.models["HR"].recipe_.reference_date)
    alone = AtopicClassifier(recipe, race=True).fit(labels(SITE)[training], **tables(SITE))
    np.testing.assert_allclose(alone.model_.coef_, results.models["HR"].model_.coef_)


def test_another_site_applies_the_saved_model(results, out):
    stranger = pd.DataFrame({"patient_id": ["X"], "date": ["2015-01-01"], "system": ["ICD10CM"], "code": ["I10"]})
    there = tables(ELSEWHERE) | {"codes": pd.concat([ELSEWHERE.codes, stranger])}
    found = pk.load_model(out / "model_HR").predict_proba(**there)
    pd.testing.assert_frame_equal(found, results.models["HR"].predict_proba(**there))
    assert np.isnan(found.at["X", "atopic_dermatitis"])
    assert roc_auc_score(labels(ELSEWHERE), found.atopic_dermatitis.drop("X")) > 0.8
    assert "S0001" not in json.dumps(json.loads((out / "model_HR" / "model.json").read_text()))


def test_a_saved_model_carries_its_dictionary(tmp_path):
    (tmp_path / "local").mkdir()
    (tmp_path / "local" / "terms.csv").write_text("concept,term\nC0033774,claws at it\n")
    recipe = Recipe(["atopic_dermatitis", tmp_path / "local"])
    model = AtopicClassifier(recipe, method="random forest").fit(labels(SITE), notes=SITE.notes)
    model.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "local")
    loaded = pk.load_model(tmp_path / "model")
    assert loaded.recipe_.terms.fingerprint == recipe.terms.fingerprint
    assert loaded.predict_proba(notes=ELSEWHERE.notes).equals(model.predict_proba(notes=ELSEWHERE.notes))


def test_saving_leaves_no_table_of_an_earlier_run(results, tmp_path):
    results.save(tmp_path)
    tables = {name: table for name, table in results.tables.items() if name not in ("IV", "V")}
    replace(results, tables=tables, models={"UKWP": results.models["UKWP"]}).save(tmp_path)
    assert {path.stem for path in tmp_path.glob("*_*")} == {
        "table_I",
        "table_III",
        "table_VI",
        "table_VII",
        "model_UKWP",
    }


def test_a_model_refuses_to_guess_a_missing_table(results):
    with pytest.raises(pk.InputError, match="trained with notes"):
        results.models["HR"].predict_proba(codes=SITE.codes, patients=SITE.patients)


def test_an_unknown_sex_leans_neither_way(results):
    model, patient = results.models["HR"], results.features[:1]
    designs = [model.design(patient.assign(**{"Sex (female)": sex})).iloc[0] for sex in (0, np.nan, 1)]
    assert designs[0]["Sex (female)"] < designs[1]["Sex (female)"] < designs[2]["Sex (female)"]
    assert "Sex (female) unknown" not in model.columns_
    assert "Race (white) unknown" in model.columns_


def test_contributions_add_up_to_the_log_odds(results):
    parts = results.models["HR"].explain(results.features, "atopic_dermatitis", "S0002")
    assert 1 / (1 + np.exp(-parts.contribution.sum())) == pytest.approx(results.patients.at["S0002", "HR_probability"])


def test_dates_bound_the_cohort_and_its_data():
    window = {"entry_since": "2009-01-01", "entry_until": "2014-11-30", "until": "2015-06-30"}
    with pytest.warns(pk.PhenokitWarning, match="not in the cohort"):
        found = run_paper(SITE.sheet, **tables(SITE), methods=[], **window)
    codes, notes = SITE.codes.astype({"date": str}), SITE.notes.astype({"date": str})
    entered = codes[codes.code.isin(["691.8", "692.9"]) & codes.date.between("2009-01-01", "2014-11-30")]
    assert set(found.patients.index) == set(entered.patient_id)
    earlier = {"codes": codes[codes.date <= "2015-06-30"], "notes": notes[notes.date <= "2015-06-30"]}
    expected = Recipe().features(**earlier).loc[found.features.index]
    pd.testing.assert_frame_equal(found.features[expected.columns], expected)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=200), st.integers(0, 9))
def test_the_split_is_stratified_and_ignores_row_order(rows, seed):
    gold = pd.DataFrame(rows, columns=["HR", "UKWP"]).rename(index=str)
    split = split_patients(gold, seed)
    assert split.equals(split_patients(gold[::-1], seed)[::-1])
    for _, group in split.groupby(gold.HR):
        assert abs((group == "validation").sum() - len(group) / 5) < 1
        assert abs((group == "test").sum() - len(group) / 5) < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y * 0, "only one class"),
        (lambda y: y[:15], "too few patients for 10"),
        (lambda y: y.rename(lambda name: name[1:]), "None of the 250 labelled patients"),
    ],
)
def test_bad_labels(change, message):
    with pytest.raises(pk.InputError, match=message):
        AtopicClassifier().fit(change(labels(SITE)), **tables(SITE))


@pytest.mark.parametrize(
    ("sheet", "settings", "message"),
    [
        (SITE.sheet.replace("yes", "no"), {}, "only one class"),
        (SITE.sheet[:30], {}, "too few patients"),
        (SITE.sheet.assign(patient_id=range(250)), {}, "None of the 250"),
        (SITE.sheet.replace("no", ""), {}, "set blank to 'no'"),
        (SITE.sheet, {"body_sites": True}, "no setting 'body_sites'"),
        (SITE.sheet, {"until": "12/31/15"}, "Give a date"),
        (SITE.sheet, {"entry_since": "2030-01-01"}, "No patient has a code"),
    ],
)
def test_a_bad_sheet_or_setting_writes_nothing(sheet, settings, message, tmp_path):
    with pytest.raises(pk.InputError, match=message):
        run_paper(sheet, **tables(SITE), out=tmp_path / "out", **settings)
    assert not list(tmp_path.iterdir())


def test_the_example(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "atopic_dermatitis.py"), run_name="__main__")
    assert "synthetic" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "results" / "patients.csv")) == 562
    assert pd.read_csv(tmp_path / "results" / "table_IV.csv").model.tolist()[-2:] == [
        "random forest, code+NLP",
        "code rule",
    ]
