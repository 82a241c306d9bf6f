"""The Phenotyper estimator."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.dictionary import Phenotype
from phenokit.features.table import FeatureTable
from phenokit.models.base import Scored
from phenokit.models.counts import Counts
from phenokit.models.cutoff import CutoffModel, prevalence_cutoff
from phenokit.models.inputs import Source
from phenokit.models.phenotyper.labels import correct
from phenokit.models.phenotyper.learn import learn, screen_phenotype
from phenokit.models.phenotyper.scorecard import BASELINE, ICD, NLP, TERMS, TOTAL, UTILIZATION, Scorecard, basis
from phenokit.models.phenotyper.size import acts_as_utilization, with_record_size
from phenokit.models.phenotyper.values import read_values, relative_to, typical_values


class Phenotyper(CutoffModel):
    """Calibrated probabilities from codes, notes and all other features, with no labels or a few.

    A latent class model learns how far to trust each source from how well they agree. There is no filter: a patient
    without the code can be a case. ``fit(X, y)`` also takes labels by patient id, missing where unknown. Charts may
    have been chosen for review by their counts or probabilities, but not by their true status.

    Parameters
    ----------
    phenotypes : Phenotype or list of Phenotype
    utilization : str or None
        The column that counts each patient's visits or notes. With None, the size of the record stands in for it.
    random_state : int or None
        Seeds the sample of patients that a large cohort is fitted on.

    Attributes
    ----------
    cutoff_ : Series
        By phenotype, the probability at or above which the estimated number of cases lies.
    weights_ : csr_array
        Phenotypes by ``features_``: log-odds per unit of log(1 + count).
    terms_, scaling_ : array
        By phenotype, the baseline and the curves of utilization and the surrogates.
    typical_values_ : Series
        For each measured value, such as BMI, what a patient without a measurement is taken to have.

    Examples
    --------
    >>> import phenokit as pk
    >>> from phenokit.simulate.cohorts import clinic
    >>> counts, truth = clinic(2000)
    >>> model = pk.Phenotyper(pk.Phenotype("disease", icd="ICD", nlp="NLP")).fit(counts)
    >>> bool(abs(model.prevalence_["disease"] - truth.mean()) < 0.02)
    True
    >>> list(model.explain(counts, "disease", "P000007").columns)
    ['count', 'contribution']
    """

    _takes_labels = True

    def fit(self, X: FeatureTable | pd.DataFrame, y: Any = None) -> Self:
        """Fit every phenotype.

        Parameters
        ----------
        X : FeatureTable or DataFrame
            Raw counts, one row per patient.
        y : DataFrame or Series, optional
            Known labels by patient id, one column per phenotype: 0, 1, or missing for unknown.
        """
        source = self._read(X, y)
        return self._fit_source(source, y, lambda counts: self._fit_cards(counts, source))

    def top_features(self, phenotype: str | Phenotype, n: int = 20) -> pd.Series:
        """Return the `n` features with the largest weights, in log-odds per unit of log(1 + count).

        The surrogates are not among them: their effect is a curve, which `explain` shows patient by patient.
        """
        k = self._number(phenotype)
        card = self._card(k)
        return self._top(card.columns, card.weights, n, self.status_.index[k])

    def explain(self, X: FeatureTable | pd.DataFrame, phenotype: str | Phenotype, patient: object) -> pd.DataFrame:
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
        counts, source = self._counts(_one_patient(X, patient))
        counts = self._as_fitted(counts, k)
        card, definition, row = self._card(k), self.phenotypes_[k], np.zeros(1, dtype=np.intp)
        icd, nlp = counts.icd(k), counts.nlp(k)
        terms = basis(icd, nlp, counts.utilization, card.scaling)[0] * card.terms
        by_count = terms[TOTAL] / (icd[0] + nlp[0] or 1)
        cells = pd.Series(counts.matrix.toarray()[0, card.columns], self.features_[card.columns], dtype=float)
        shown = read_values(counts, source, self.typical_values_.index).iloc[0].reindex(cells.index).fillna(cells)
        entries = [
            ("+".join(definition.icd), icd[0], terms[ICD].sum() + by_count * icd[0]),
            ("+".join(definition.nlp), nlp[0], terms[NLP].sum() + by_count * nlp[0]),
            (self.utilization or "(record size)", counts.utilization[0], terms[UTILIZATION]),
            *zip(cells.index, shown, card.weights * np.log1p(cells), strict=True),
            ("(baseline)", np.nan, terms[BASELINE]),
        ]
        rest = card.log_odds(counts, k, row)[0] - sum(entry[2] for entry in entries)
        entries.append(("(no evidence)", np.nan, rest if rest < -1e-9 else 0))
        entries.append(("(other sex)", np.nan, 0 if counts.eligible(k)[0] else -np.inf))
        table = pd.DataFrame(entries, columns=["feature", "count", "contribution"]).set_index("feature")
        return table[table["contribution"] != 0].sort_values("contribution", key=np.abs, ascending=False, kind="stable")

    def _counts(self, X: Any) -> tuple[Counts, Source]:
        counts, source = super()._counts(X)
        return relative_to(self.typical_values_, counts, source), source

    def _fit_cards(self, counts: Counts, source: Source) -> Iterable[Scored]:
        self.typical_values_ = typical_values(counts, source)
        counts = relative_to(self.typical_values_, counts, source)
        labels = self._usable_labels(counts)

        def fit(k: int) -> Scorecard:
            sized = self._sized(counts, k)
            adjusted = sized if sized is counts or acts_as_utilization(sized, k) else counts
            screen, surrogates = screen_phenotype(adjusted, k, self.random_state)
            card = learn(screen, surrogates)
            return correct(card, screen, k, labels[k], self.random_state) if k in labels else card

        cards = self._fit_each(fit, counts)
        blank = Scorecard(np.full(TERMS, np.nan), np.full(2, np.nan), np.zeros(0, dtype=int), np.zeros(0))
        every = [cards.get(k, blank) for k in range(len(self.status_))]
        self.terms_ = np.array([card.terms for card in every])
        self.scaling_ = np.array([card.scaling for card in every])
        starts = np.cumsum([0, *(len(card.columns) for card in every)])
        cells = np.concatenate([card.weights for card in every]), np.concatenate([card.columns for card in every])
        self.weights_ = sparse.csr_array((*cells, starts), shape=(len(every), len(self.features_)))
        self.cutoff_ = pd.Series(np.nan, index=self.status_.index, name="cutoff")
        for k, rows, probabilities in self._predict(counts):
            self.cutoff_.iloc[k] = prevalence_cutoff(probabilities)
            yield k, rows, probabilities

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
        return Scorecard(self.terms_[k], self.scaling_[k], self.weights_.indices[cells], self.weights_.data[cells])

    def _usable_labels(self, counts: Counts) -> dict[int, np.ndarray]:
        """Leave out labels of one class, such as a registry's cases: they would push everyone to that class."""
        kinds = {k: np.isin([0, 1], labels[counts.eligible(k)]).sum() for k, labels in counts.labels.items()}
        if one_sided := [self.status_.index[k] for k, found in kinds.items() if found == 1]:
            warnings.warn(
                f"The labels of {listing(one_sided)} are all the same and were not used. Label cases and non-cases.",
                PhenokitWarning,
                stacklevel=5,
            )
        return {k: counts.labels[k] for k, found in kinds.items() if found == 2}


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
