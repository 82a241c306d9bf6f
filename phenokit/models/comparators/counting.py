"""Comparators that give counts and no probabilities: the raw surrogates, and three topic models."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from phenokit.core.errors import InputError
from phenokit.dictionary import Phenotype
from phenokit.features.table import FeatureTable
from phenokit.models._numerics.topics import Corpus, build_corpus, feature_distributions, fit_expected, topic_scores
from phenokit.models.base import LabelFreeModel, Scored, Unfittable, check_choice, check_number, require_patients
from phenokit.models.counts import Counts, dense_column


class _Counter(LabelFreeModel):
    def decision_function(self, X: FeatureTable | pd.DataFrame) -> pd.DataFrame:
        """Return each patient's count for each phenotype; missing for one that could not be fitted."""
        return self._table(X, self._predict)

    def predict_proba(self, X: FeatureTable | pd.DataFrame) -> pd.DataFrame:
        """Refuse: counts are no probabilities."""
        raise InputError(f"{type(self).__name__} gives counts, not probabilities. Call decision_function.")


class RawCount(_Counter):
    """The surrogate itself: `surrogate` is ``"icd"``, ``"nlp"`` or ``"icd+nlp"``.

    Examples
    --------
    >>> counts = pd.DataFrame({"HU": [3, 5], "ICD1": [0, 2], "NLP1": [1, 4]})
    >>> model = RawCount(Phenotype("asthma", "ICD1", "NLP1"), surrogate="icd+nlp").fit(counts)
    >>> model.decision_function(counts)["asthma"].tolist()
    [1.0, 6.0]
    """

    def __init__(
        self,
        phenotypes: Phenotype | Sequence[Phenotype],
        utilization: str | None = "HU",
        random_state: int | None = 0,
        *,
        surrogate: str = "icd",
    ) -> None:
        super().__init__(phenotypes, utilization, random_state)
        self.surrogate = surrogate

    def _fit(self, counts: Counts) -> Iterable[Scored]:
        check_choice("surrogate", self.surrogate, ("icd", "nlp", "icd+nlp"))
        return []

    def _predict(self, counts: Counts) -> Iterable[Scored]:
        icd, nlp = "icd" in self.surrogate, "nlp" in self.surrogate
        return self._each(lambda k: (k, slice(None), icd * counts.icd(k) + nlp * counts.nlp(k)), counts)


class ClassicalLDA(_Counter):
    """Unguided LDA with a topic for each phenotype and `agnostic_topics` more. The score is the count in a topic.

    Topics go to phenotypes, one each, so that their Spearman correlations with the code counts add up to the most.

    Examples
    --------
    >>> from phenokit.simulate.surelda import simulate_paper
    >>> cohort = simulate_paper(patients=500, features_each=3)
    >>> ClassicalLDA(cohort.phenotypes, sweeps=10).fit(cohort.features).decision_function(cohort.features).shape
    (500, 27)
    """

    def __init__(
        self,
        phenotypes: Phenotype | Sequence[Phenotype],
        utilization: str | None = "HU",
        random_state: int | None = 0,
        *,
        agnostic_topics: int = 20,
        sweeps: int = 200,
        beta: float = 0.1,
    ) -> None:
        super().__init__(phenotypes, utilization, random_state)
        self.agnostic_topics = agnostic_topics
        self.sweeps = sweeps
        self.beta = beta

    def top_features(self, phenotype: str | Phenotype, n: int = 20) -> pd.Series:
        """Return the `n` largest counts in a phenotype's topic."""
        k = self._number(phenotype)
        return self._top(
            np.arange(len(self.features_)), self.topic_counts_[self.topic_of_[k]], n, self.status_.index[k]
        )

    def _fit(self, counts: Counts) -> Iterable[Scored]:
        check_number("agnostic_topics", self.agnostic_topics, 1, 1000)
        check_number("sweeps", self.sweeps, 1)
        check_number("beta", self.beta, 1e-6, 1e6, whole=False)
        self._fit_each(lambda k: _anchor(counts, k).any(), counts)
        corpus, rng = self._corpus(counts), np.random.default_rng(self.random_state)
        weights = np.ones((corpus.priors.shape[1], len(self.features_)), np.float32)
        self.topic_counts_ = fit_expected(corpus, weights, self.beta, self.sweeps, rng, self._types())
        self.topic_of_ = dict(zip(self._fitted(), self._assign(counts), strict=True))
        return []

    def _predict(self, counts: Counts) -> Iterable[Scored]:
        scores = self._scores(counts)
        return [(k, slice(None), dense_column(scores, topic)) for k, topic in self.topic_of_.items()]

    def _scores(self, counts: Counts) -> sparse.csc_array:
        corpus = self._corpus(counts)
        phi = feature_distributions(self.topic_counts_, corpus.used, self.beta, self._types())
        return topic_scores(corpus, phi, np.ones_like(phi), passes=30)

    def _corpus(self, counts: Counts) -> Corpus:
        return build_corpus(counts, [], self.agnostic_topics + len(self._fitted()))

    def _types(self) -> np.ndarray | None:
        return None

    def _assign(self, counts: Counts) -> list[int]:
        anchors = np.reshape([_anchor(counts, k) for k in self._fitted()], (-1, len(counts)))
        correlations = _unit_ranks(anchors) @ _unit_ranks(self._scores(counts).T.toarray()).T
        return linear_sum_assignment(correlations, maximize=True)[1].tolist()


class UPhenome(ClassicalLDA):
    """`ClassicalLDA` in which each topic has one distribution over features for each type of data.

    A feature's type is its name up to a colon or a digit: ``RXNORM`` for ``RXNORM:1191``, ``NLP`` for ``NLP12``.
    ICD-9 and ICD-10 codes are one type, and so are concepts and all remaining features.
    """

    def _types(self) -> np.ndarray:
        found = [re.match(r"(?!LOCAL:|C\d)([^:\d]+)[:\d]", name) for name in self.features_]
        return np.array([match[1] if match else "" for match in found])


class GPhenome(ClassicalLDA):
    """LDA in which a patient's prior on a phenotype's topic is their ICD + NLP count. Settings as in `ClassicalLDA`."""

    def _corpus(self, counts: Counts) -> Corpus:
        guides: list[Scored] = [(k, slice(None), counts.icd(k) + counts.nlp(k)) for k in self._fitted()]
        return build_corpus(counts, guides, self.agnostic_topics)

    def _assign(self, counts: Counts) -> list[int]:
        return list(range(self.agnostic_topics, len(self.topic_counts_)))


def _anchor(counts: Counts, k: int) -> np.ndarray:
    require_patients(len(counts.positives(k)[0]))
    anchor = counts.icd(k) if counts.phenotypes[k].icd else counts.nlp(k)
    if not np.ptp(anchor):
        raise Unfittable("no variation in its counts")
    return anchor


def _unit_ranks(rows: np.ndarray) -> np.ndarray:
    ranks = rankdata(rows, axis=1) - (rows.shape[1] + 1) / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-12)
