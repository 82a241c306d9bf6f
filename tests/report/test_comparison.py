from functools import partial

import pandas as pd
import pytest
from typer.testing import CliRunner

from phenokit.cli import app
from phenokit.core.errors import InputError
from phenokit.report import comparison


def test_the_command_writes_tables_and_both_figures(tmp_path, monkeypatch):
    monkeypatch.setitem(comparison.SUPERVISED, "Lasso", partial(comparison.LassoOnLabels, cv=2))
    monkeypatch.setitem(comparison.SUPERVISED, "Forest", partial(comparison.ForestOnLabels, cv=2, trees=10))
    monkeypatch.setitem(comparison.LABEL_FREE["XPRESS"][2], "sample", 30)
    arguments = ["compare", "--out", str(tmp_path), "--patients", "700", "--features-each", "3", "--labels", "40"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    summary = pd.read_csv(tmp_path / "summary.csv", index_col="method")
    assert "synthetic" in result.output
    assert summary.loc["sureLDA", "auc"] > summary.loc["NLP", "auc"] > 0.6
    assert summary.loc["Lasso, 40 labels", "unfitted"] > 0 == summary.loc["MAP", "unfitted"]
    assert summary["auc"].between(summary["auc_low"], summary["auc_high"]).all()
    assert len(pd.read_csv(tmp_path / "phenotypes.csv")) == 12 * 27 * 2
    assert all((tmp_path / f"figure{number}.png").read_bytes().startswith(b"\x89PNG") for number in (2, 3))


def test_some_patients_must_be_left_to_measure_on():
    with pytest.raises(InputError, match="at least 800 patients"):
        comparison.compare_methods(patients=400)
