"""The sureLDA paper's comparison of methods, on its simulated 27 phenotypes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from phenokit.core.errors import InputError, PhenokitWarning
from phenokit.core.output import StrPath, atomic_folder
from phenokit.evaluation.paper import Measures, paper_measures
from phenokit.io.tables.writing import write_table
from phenokit.models.comparators import XPRESS, ClassicalLDA, ForestOnLabels, GPhenome, LassoOnLabels, RawCount
from phenokit.models.map import MAP
from phenokit.models.phenorm import PheNorm
from phenokit.models.surelda import SureLDA
from phenokit.report.comparison_figures import figure_2, figure_3
from phenokit.simulate.surelda import SimulatedCohort, simulate_paper

# Each label-free method's family, class and settings. The paper's simulation weighs all features 1.
LABEL_FREE: dict[str, tuple[str, Any, dict[str, Any]]] = {
    "ICD": ("surrogate", RawCount, {"surrogate": "icd"}),
    "NLP": ("surrogate", RawCount, {"surrogate": "nlp"}),
    "ICD + NLP": ("surrogate", RawCount, {"surrogate": "icd+nlp"}),
    "LDA": ("unsupervised", ClassicalLDA, {}),
    "GPhenome": ("weakly supervised", GPhenome, {}),
    "XPRESS": ("weakly supervised", XPRESS, {}),
    "PheNorm": ("weakly supervised", PheNorm, {}),
    "MAP": ("weakly supervised", MAP, {}),
    "sureLDA": ("sureLDA", SureLDA, {"weights": "uniform"}),
    "sureLDA, regression weights": ("sureLDA", SureLDA, {}),
}
SUPERVISED = {"Lasso": LassoOnLabels, "Forest": ForestOnLabels}
_FEWEST_HELD_OUT = 500


@dataclass(frozen=True)
class Comparison:
    """Every method's `measures`, the `design` of each phenotype, and how many each method left `unfitted`."""

    measures: Measures
    design: pd.DataFrame
    unfitted: pd.Series

    def summary(self) -> pd.DataFrame:
        """Return a row per method: the means over phenotypes with their intervals, and sureLDA's lead in AUC."""
        table = self.measures.summary(LABEL_FREE)
        parts = {name: table.xs(name, level="measure") for name in table.index.unique("measure")}
        wide = pd.concat(parts | {"surelda_lead": self.measures.lead("sureLDA")}, axis="columns")
        wide.columns = [measure if part == "estimate" else f"{measure}_{part}" for measure, part in wide.columns]
        return wide.assign(unfitted=self.unfitted)

    def save(self, folder: StrPath) -> None:
        """Write summary.csv, phenotypes.csv, figure2.png and figure3.png."""
        summary, each = self.summary(), self.measures.by_phenotype().reset_index().join(self.design, on="phenotype")
        families = [LABEL_FREE[name][0] if name in LABEL_FREE else name.partition(",")[0] for name in summary.index]
        with atomic_folder(folder, "figure2.png") as draft:
            write_table(summary.round(4).reset_index(), draft / "summary.csv")
            write_table(each.round(4), draft / "phenotypes.csv")
            figure_2(summary, families).savefig(draft / "figure2.png", dpi=130)
            figure_3(each).savefig(draft / "figure3.png", dpi=130)


def compare_methods(
    patients: int = 10_000,
    features_each: int = 20,
    labels: Sequence[int] = (100, 200, 300),
    repeats: int = 1,
    seed: int = 0,
) -> Comparison:
    """Fit every method to `repeats` synthetic cohorts, and measure them on the patients whose labels trained none.

    The lasso and the random forest are fitted once for each number of `labels`. A phenotype that a method cannot fit
    is scored 0 for everyone, which is an AUC of 0.5.

    Examples
    --------
    >>> comparison = compare_methods(patients=600, features_each=2, labels=[])
    >>> comparison.summary().index[:3].tolist()
    ['ICD', 'NLP', 'ICD + NLP']
    """
    trained = max(labels, default=0)
    if patients < trained + _FEWEST_HELD_OUT or repeats < 1 or min(labels, default=1) < 1 or seed < 0:
        raise InputError(
            f"Give at least {trained + _FEWEST_HELD_OUT:,} patients, so that some are left to measure on, "
            "1 or more repeats and labels, and a seed of 0 or more."
        )
    measures, unfitted = [], []
    for repeat in range(repeats):
        cohort = simulate_paper(patients, features_each, seed + repeat)
        scores = _scores(cohort, labels, seed + repeat)
        unfitted.append({name: table.iloc[0].isna().sum() for name, table in scores.items()})
        filled = {name: table.fillna(0) for name, table in scores.items()}
        held_out = cohort.labels.iloc[trained:]
        measures.append(paper_measures(held_out, filled, scores["ICD"] > 0, random_state=seed + repeat))
    return Comparison(Measures.average(measures), cohort.design, pd.DataFrame(unfitted).mean())


def _scores(cohort: SimulatedCohort, labels: Sequence[int], seed: int) -> dict[str, pd.DataFrame]:
    methods = [(name, method, settings, None) for name, (_, method, settings) in LABEL_FREE.items()]
    for name, method in SUPERVISED.items():
        methods += [(f"{name}, {count} labels", method, {}, cohort.labels.head(count)) for count in labels]
    scores = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PhenokitWarning)  # the summary counts the phenotypes that were not fitted
        for name, method, settings, known in methods:
            model = method(cohort.phenotypes, random_state=seed, **settings).fit(cohort.features, known)
            scores[name] = model.scores(cohort.features)
    return scores
