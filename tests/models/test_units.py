"""A model is given its values in the units of its fit."""

import numpy as np
import pandas as pd
import pytest

import phenokit as pk
from phenokit.features.table import FeatureTable
from phenokit.models.comparators.regression import LassoOnLabels


def table(unit, convert=lambda celsius: celsius):
    random = np.random.default_rng(0)
    ill = random.random(400) < 0.3
    heat = np.where(random.random(400) < 0.1, np.nan, 36.5 + 2 * ill + random.random(400))
    cells = np.column_stack([random.poisson(0.5 + 3 * ill), random.poisson(9, 400) + 1, convert(heat)])
    labels = pd.DataFrame({"label": ["flu", "HU", f"heat [{unit}]"]}, index=["ICD10CM:J11.1", "HU", "VALUE:heat"])
    return FeatureTable(cells, [str(n) for n in range(400)], labels), pd.Series(ill.astype(int)).rename(str)


def test_other_units_are_converted_or_refused(tmp_path):
    celsius, labels = table("Cel")
    LassoOnLabels(pk.Phenotype("flu", icd="ICD10CM:J11.1")).fit(celsius, labels).save(tmp_path / "model")
    model = pk.load_model(tmp_path / "model")
    assert "VALUE:heat" in model.top_features("flu")
    fahrenheit, _ = table("[degF]", lambda celsius: celsius * 1.8 + 32)
    np.testing.assert_allclose(model.predict_proba(fahrenheit), model.predict_proba(celsius), atol=1e-3)
    with pytest.raises(pk.InputError, match="fitted with VALUE:heat in 'Cel', and this table has it in 'kg'"):
        model.predict_proba(table("kg")[0])
