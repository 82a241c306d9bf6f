import numpy as np
import pandas as pd
import pytest

import phenokit as pk
from phenokit.models import comparators

DIABETES = pk.Phenotype("diabetes", icd=["ICD10CM:E11*", "ICD9CM:250*"])
PRIVATE = "DRUG:JANE ROE'S OWN PILLS"
RNG = np.random.default_rng(0)
ILL = pd.Series(RNG.random(400) < 0.3, np.arange(400).astype(str), name="diabetes")
RATES = {"ICD10CM:E11.9": (3, 0.1), "ICD9CM:250.00": (2, 0.05), "DRUG:INSULIN": (5, 0.1), "DRUG:SENNA": (2, 2)}
COUNTS = pd.DataFrame({name: RNG.poisson(np.where(ILL, *rates)) for name, rates in RATES.items()}, ILL.index)
COUNTS = COUNTS.assign(HU=1 + RNG.poisson(9, 400), **{"ICD10CM:I10": RNG.poisson(1, 400)})
COUNTS[PRIVATE] = 5 * (ILL & (ILL.cumsum() <= 10))
COUNTS["ICD10CM:E11.641"] = 20 * (COUNTS.index == ILL.idxmin())
KINDS = [pk.Phenotyper, pk.PheNorm, pk.SureLDA, pk.MAP, comparators.XPRESS, comparators.GPhenome]
KINDS += [comparators.LassoOnLabels, comparators.ForestOnLabels]


def as_built(counts):
    """Like build_features, give no column to a code that nobody has."""
    return pk.FeatureTable.from_frame(counts.loc[:, counts.any()])


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    settings = {"cv": 2, "trees": 20} if request.param is comparators.ForestOnLabels else {}
    labels = ILL.astype(int) if request.param.traits.labels == "required" else None
    return request.param(DIABETES, **settings).fit(as_built(COUNTS), labels)


def saved_text(model, folder):
    model.save(folder)
    return (folder / "model.json").read_text() + (folder / "arrays.npz").read_bytes().decode("latin-1")


def test_drugs_in_another_vocabulary_are_refused_by_name(model):
    other = as_built(COUNTS.rename(columns=lambda name: name.replace("DRUG", "OMOP")))
    if isinstance(model, pk.MAP):  # it reads no drug
        assert model.scores(other).equals(model.scores(as_built(COUNTS)))
        return
    with pytest.raises(pk.InputError, match="DRUG:INSULIN"):
        model.scores(other)
    zeros = COUNTS.assign(**{"DRUG:INSULIN": 0, "DRUG:SENNA": 0})
    assert model.scores(model.complete(other)).equals(model.scores(pk.FeatureTable.from_frame(zeros)))


def test_a_lost_surrogate_is_refused(model):
    with pytest.raises(pk.InputError, match="ICD10CM:E11"):
        model.scores(as_built(COUNTS.filter(regex="^(?!.*(E11|250))")))
    with pytest.raises(pk.InputError, match="ICD10CM:E11"):
        model.scores(as_built(pd.DataFrame({"HU": [3], "SNOMED:44054006": [2]})))


def test_honest_tables_are_not_refused(model):
    well = COUNTS[(COUNTS.filter(regex="E11|250|INSULIN") == 0).all(axis=1)]
    for batch in (COUNTS[:1], well[:1], well[:60], COUNTS[["HU"]][:1]):
        np.testing.assert_allclose(
            model.scores(as_built(batch)),
            model.scores(pk.FeatureTable.from_frame(batch.reindex(columns=COUNTS.columns, fill_value=0))),
        )
    assert len(model.scores(as_built(COUNTS.drop(columns="ICD9CM:250.00")))) == 400


def test_a_saved_model_names_no_rare_feature(model, tmp_path):
    text = saved_text(model, tmp_path / "model")
    assert "JANE" not in text and "E11.641" not in text and "ICD10CM:E11*" in text


def test_a_rare_code_still_counts_in_its_surrogate():
    assert comparators.RawCount(DIABETES).fit(COUNTS).scores(COUNTS).loc[ILL.idxmin()].item() >= 20


def test_a_lasso_keeps_a_rare_coefficient_and_not_its_name(tmp_path):
    lasso = pk.Lasso(cv=3).fit(COUNTS, ILL)
    assert "JANE" not in saved_text(lasso, tmp_path / "lasso")
    loaded = pk.load_model(tmp_path / "lasso")
    np.testing.assert_array_equal(loaded.predict_proba(COUNTS), lasso.predict_proba(COUNTS))
    with pytest.raises(ValueError, match="DRUG:INSULIN"):
        loaded.predict_proba(COUNTS.rename(columns={"DRUG:INSULIN": "other"}))


def test_safe_and_supplied_weights_name_no_rare_feature(tmp_path):
    weights = pd.DataFrame({"diabetes": 1.0}, COUNTS.columns)
    for model in (pk.SAFE(DIABETES, case_count=3, subsamples=2), pk.SureLDA(DIABETES, weights=weights)):
        assert "JANE" not in saved_text(model.fit(COUNTS), tmp_path / type(model).__name__)


def test_a_report_names_no_rare_feature_of_another_library(tmp_path):
    from sklearn.linear_model import LogisticRegression

    foreign = LogisticRegression().fit(COUNTS, ILL)
    pk.write_report(tmp_path / "page.html", ILL.to_frame() * 1.0, features=as_built(COUNTS), model=foreign)
    page = (tmp_path / "page.html").read_text()
    assert "INSULIN" in page and "JANE" not in page
