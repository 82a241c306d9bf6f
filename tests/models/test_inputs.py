import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import phenokit as pk
from phenokit.models.counts import build_counts
from phenokit.models.inputs import by_patient, read_source
from phenokit.simulate.surelda import simulate_paper

COUNTS = simulate_paper(300, 3).features.to_frame()[["HU", "ICD27", "NLP27", "X27_1"]]
PHENOTYPE = pk.Phenotype("y", "ICD27", "NLP27")
TWO = [pk.Phenotype("a", "ICD27"), pk.Phenotype("b", "NLP27")]


def counts_of(table, phenotypes, columns=None):
    source = read_source(table, phenotypes, "HU", None if columns is None else columns.names)
    return build_counts(source, phenotypes, "HU", columns)


def probabilities(table):
    return pk.PheNorm(PHENOTYPE).fit(table).predict_proba(table)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(300),
        pd.Index(np.arange(300)[::-1] * 7, name="mrn"),
        pd.Index(["same"] * 300),
        pd.MultiIndex.from_product([range(100), range(3)]),
    ],
)
def test_the_index_comes_back_as_given(index):
    assert_frame_equal(probabilities(COUNTS.set_axis(index)), probabilities(COUNTS).set_axis(index))


@pytest.mark.parametrize("dtype", ["int16", "object", "float32", "Int64", "int64[pyarrow]", pd.SparseDtype(int, 0)])
def test_any_numeric_type_gives_the_same(dtype):
    assert_frame_equal(probabilities(COUNTS.astype(dtype)), probabilities(COUNTS))


def test_a_patient_id_column_is_no_feature():
    table = COUNTS.reset_index().astype(int)
    assert "patient_id" not in pk.PheNorm(PHENOTYPE).fit(table).features_
    np.testing.assert_array_equal(probabilities(table), probabilities(COUNTS))


def test_the_input_is_not_changed():
    table = pk.FeatureTable.from_frame(COUNTS[COUNTS.columns[::-1]].replace(5, 100_000))
    before = table.to_frame()
    probabilities(table)
    assert_frame_equal(table.to_frame(), before)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (COUNTS.drop(columns="HU"), "utilization column 'HU'"),
        (COUNTS.drop(columns="NLP27"), "surrogate column 'NLP27'"),
        (COUNTS.assign(site="north"), "'site' does not hold numbers"),
        (pd.concat([COUNTS, COUNTS["X27_1"]], axis="columns"), "'X27_1' comes twice"),
        (COUNTS.head(0), "no patients"),
        (COUNTS.to_numpy(), "got ndarray"),
    ],
)
def test_a_wrong_table_is_named(table, message):
    with pytest.raises(pk.InputError, match=message):
        pk.PheNorm(PHENOTYPE).fit(table)


@pytest.mark.parametrize(("phenotypes", "message"), [([], "one or more"), ("y", "one or more"), (TWO * 2, "twice")])
def test_wrong_phenotypes_are_named(phenotypes, message):
    with pytest.raises(pk.InputError, match=message):
        pk.MAP(phenotypes).fit(COUNTS)


def test_a_model_that_cannot_use_labels_refuses_them():
    with pytest.raises(pk.InputError, match="does not use labels"):
        pk.MAP(PHENOTYPE).fit(COUNTS, COUNTS["HU"] > 2)


def test_no_utilization_is_the_same_as_a_constant_one():
    table = COUNTS.drop(columns="HU")
    result = pk.PheNorm(PHENOTYPE, utilization=None).fit(table).predict_proba(table)
    assert_frame_equal(result, probabilities(COUNTS.assign(HU=3)), atol=1e-6)


def test_surrogates_add_up_their_columns_including_codes_the_fit_never_saw():
    phenotypes = [pk.Phenotype("eczema", icd=["ICD10CM:L20*", "ICD9CM:691.8"], nlp="C0011615")]
    seen = pd.DataFrame({"HU": [4], "ICD10CM:L20.9": [2], "ICD10CM:L21.0": [5]})
    new = counts_of(
        seen.assign(**{"ICD10CM:L20.84": 3, "C0011615": 1}), phenotypes, counts_of(seen, phenotypes).columns
    )
    assert (new.icd(0).tolist(), new.nlp(0).tolist(), new.utilization.tolist()) == ([5], [1], [4])


@pytest.mark.parametrize(("rule", "passing"), [("icd", [1, 3]), ("icd+nlp", [1, 2, 3])])
def test_the_filter(rule, passing):
    table = pd.DataFrame({"HU": 1, "icd": [0, 1, 0, 2], "nlp": [0, 0, 1, 2]})
    counts = counts_of(table, [pk.Phenotype("y", "icd", "nlp", filter=rule)])
    assert sorted(counts.order[counts.positives(0)[0]]) == passing


def test_counts_are_capped_at_twice_the_third_largest_or_20():
    table = pd.DataFrame({"HU": [100_000, 70, 60, *[1] * 8], "icd": [100_000, 3, 2, *[1] * 8]})
    counts = counts_of(table, [pk.Phenotype("y", "icd")])
    assert counts.matrix.toarray().max(axis=0).tolist() == [120, 20]
    assert (counts.utilization.max(), counts.icd(0).max()) == (120, 20)


def test_a_measurement_may_be_missing():
    table = COUNTS.assign(**{"VALUE:bmi": np.resize([np.nan, 27.3, 31.9], 300)})
    typical = (28.3 * 32.9) ** 0.5 - 1
    fitted = counts_of(pk.FeatureTable.from_frame(table), TWO)
    for given, expected in [(table[:3], [typical, 27.3, 31.9]), (COUNTS[:3], [typical] * 3)]:
        counts = counts_of(pk.FeatureTable.from_frame(given), TWO, fitted.columns)
        found = counts.matrix.toarray()[:, fitted.columns.names.get_loc("VALUE:bmi")]
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_labels_align_by_id_whatever_its_type():
    source = read_source(COUNTS.head(3), TWO, "HU", None)
    aligned = by_patient(pd.DataFrame({"b": [0, None, 1, 1]}, index=[3, 2, 1, 99]), "labels", source, TWO)
    np.testing.assert_equal(aligned, {1: np.array([1, np.nan, 0])})


def test_another_phenotypes_labels_are_left_out_and_never_used_in_its_place():
    source, labels = read_source(COUNTS.head(1), TWO, "HU", None), pd.DataFrame({"a": [1], "b": [0]}, index=["1"])
    np.testing.assert_equal(by_patient(labels, "labels", source, TWO[1:]), {0: np.zeros(1)})
    with pytest.raises(pk.InputError, match="column 'a'"):
        by_patient(labels[["a"]], "labels", source, TWO[1:])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.DataFrame({"c": [1]}, index=["1"]), "column 'c'"),
        (pd.DataFrame({"a": [1], "B": [0]}, index=["1"]), "column 'B'"),
        (pd.DataFrame({"a": [2]}, index=["1"]), "0, 1 or missing"),
        (pd.DataFrame({"a": ["yes"]}, index=["1"]), "0, 1 or missing"),
        (pd.DataFrame({"a": [1]}, index=["x"]), "No patient"),
        (pd.DataFrame({"a": [1, 0]}, index=["1", "1"]), "repeated"),
        (np.zeros(5), "shape"),
    ],
)
def test_wrong_labels_are_refused(labels, message):
    with pytest.raises(pk.InputError, match=message):
        by_patient(labels, "labels", read_source(COUNTS, TWO, "HU", None), TWO)


def test_a_surrogate_needs_the_source_that_its_columns_come_from():
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(2, (50, 3)), columns=["HU", "ICD10CM:E11.9", "RXNORM:6809"]).rename(index=str)
    table = pk.FeatureTable.from_frame(counts)
    table.provenance = {"inputs": {"codes": "fingerprint"}}
    model = pk.PheNorm(pk.Phenotype("diabetes", icd="ICD10CM:E11*", nlp="RXNORM:6809")).fit(table)
    assert model.predict_proba(table).equals(model.predict_proba(pk.FeatureTable.from_frame(counts)))
    assert len(model.predict_proba(table.select(features=["HU", "ICD10CM:E11.9"])[:5])) == 5
    notes_only = table.select(features=["HU"])
    notes_only.provenance = {"inputs": {"mentions": "fingerprint"}}
    with pytest.raises(pk.InputError, match="fitted with codes"):
        model.predict_proba(notes_only)
