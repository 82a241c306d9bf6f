"""Predicting and explaining with a scorecard for each phenotype."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from phenokit.core.errors import InputError
from phenokit.core.formats import Format, State
from phenokit.dictionary import Phenotype
from phenokit.features.table import FeatureTable
from phenokit.models.base import Scored
from phenokit.models.counts import Counts
from phenokit.models.cutoff import CutoffModel
from phenokit.models.inputs import CountTable, Source, indexed_frame
from phenokit.models.protocol import SourceRecords, Traits
from phenokit.models.scorecard.card import BASELINE, TOTAL, UTILIZATION, Scorecard, ScorecardForm
from phenokit.models.scorecard.size import with_record_size
from phenokit.models.scorecard.values import read_values, relative_to


def _add_form(state: State) -> State:
    """Add the constants that version 1 left in the code."""
    knots = np.log1p([0, 0.5, 1, 2, 4, 8, 16, 32, np.inf])
    return state | {"form_": ScorecardForm(knots, no_evidence=0.01, most_log_odds=30.0, least_ratio=1e-6)}


class ScorecardModel(CutoffModel):
    """A fitted scorecard for each phenotype. It predicts from its saved state alone; `Phenotyper` adds the fit."""

    format = Format("phenokit.scorecard", migrations=(_add_form,))
    traits = Traits(
        "Phenotyper",
        "phenokit's Phenotyper, which learns from the surrogate counts and the features that go with them",
        labels="optional",
    )
    learned = (*CutoffModel.learned, "form_", "terms_", "scaling_", "weights_", "typical_values_")
    form_: ScorecardForm
    terms_: np.ndarray
    scaling_: np.ndarray
    weights_: sparse.csr_array
    typical_values_: pd.Series

    def top_features(self, phenotype: str | Phenotype, n: int = 20) -> pd.Series:
        """Return the `n` features with the largest weights, in log-odds per unit of log(1 + count).

        The surrogates are not among them: their effect is a curve, which `explain` shows patient by patient.
        """
        k = self._number(phenotype)
        card = self._card(k)
        return self._top(card.columns, card.weights, n, self.status_.index[k])

    def explain(self, X: CountTable, phenotype: str | Phenotype, patient: object) -> pd.DataFrame:
        """Return what raised and what lowered one patient's probability, the largest effect first.

        Returns
        -------
        DataFrame
            By feature, the patient's ``count`` and its ``contribution`` to the log-odds against a count of 0, or for a
            measured value against the typical one. Features that contribute nothing are left out, and a surrogate is
            named by its columns joined with ``+``. With the rows in parentheses, such as ``(baseline)``, the
            contributions add up to the log-odds.
        """
        k = self._number(phenotype)
        counts, source = self._counts(_one_patient(indexed_frame(X), patient))
        counts = self._as_fitted(counts, k)
        card, definition, row = self._card(k), self.phenotypes_[k], np.zeros(1, dtype=np.intp)
        icd, nlp = counts.icd(k), counts.nlp(k)
        terms = card.form.basis(icd, nlp, counts.utilization, card.scaling)[0] * card.terms
        by_count = terms[TOTAL] / (icd[0] + nlp[0] or 1)
        cells = pd.Series(counts.matrix.toarray()[0, card.columns], self.features_[card.columns], dtype=float)
        shown = read_values(counts, source, self.typical_values_.index).iloc[0].reindex(cells.index).fillna(cells)
        entries = [
            ("+".join(definition.icd), icd[0], terms[card.form.icd].sum() + by_count * icd[0]),
            ("+".join(definition.nlp), nlp[0], terms[card.form.nlp].sum() + by_count * nlp[0]),
            (self.utilization or "(record size)", counts.utilization[0], terms[UTILIZATION]),
            *zip(cells.index, shown, card.weights * np.log1p(cells), strict=True),
            ("(baseline)", np.nan, terms[BASELINE]),
        ]
        rest = card.log_odds(counts, k, row)[0] - sum(entry[2] for entry in entries)
        entries.append(("(no evidence)", np.nan, rest if rest < -1e-9 else 0))
        entries.append(("(other sex)", np.nan, 0 if counts.eligible(k)[0] else -np.inf))
        table = pd.DataFrame(entries, columns=["feature", "count", "contribution"]).set_index("feature")
        return table[table["contribution"] != 0].sort_values("contribution", key=np.abs, ascending=False, kind="stable")

    def contributions(self, records: SourceRecords, phenotype: str, patient: str) -> pd.DataFrame:
        """Return `explain` of a patient in the records' feature table."""
        return self.explain(records.features, phenotype, patient)

    def _counts(self, X: Any) -> tuple[Counts, Source]:
        counts, source = super()._counts(X)
        return relative_to(self.typical_values_, counts, source, self.form_.least_ratio), source

    def _predict(self, counts: Counts) -> Iterable[Scored]:
        return self._each(lambda k: (k, *self._card(k).probabilities(self._as_fitted(counts, k), k)), counts)

    def _sized(self, counts: Counts, k: int) -> Counts:
        if self.utilization is not None:
            return counts
        return with_record_size(counts, k, self.features_.get_indexer(self.typical_values_.index))

    def _as_fitted(self, counts: Counts, k: int) -> Counts:
        # A fit that turned the record size down saw a mean utilization of 0.
        return self._sized(counts, k) if self.scaling_[k, 1] > 0 else counts

    def _card(self, k: int) -> Scorecard:
        cells = slice(*self.weights_.indptr[k : k + 2])
        return Scorecard(
            self.form_, self.terms_[k], self.scaling_[k], self.weights_.indices[cells], self.weights_.data[cells]
        )


def _one_patient(X: FeatureTable | pd.DataFrame, patient: object) -> FeatureTable | pd.DataFrame:
    if isinstance(X, FeatureTable):
        ids = X.patients.index
    elif isinstance(X, pd.DataFrame):
        ids = pd.Index(X["patient_id"]) if "patient_id" in X.columns else X.index
    else:
        return X  # refused when it is read, with the usual message
    rows = np.flatnonzero(ids.astype(str) == str(patient))
    if len(rows) != 1:
        raise InputError(f"The table has {len(rows)} rows for the patient to explain. Give an id that it holds once.")
    return X.select(patients=ids[rows]) if isinstance(X, FeatureTable) else X.iloc[rows]
