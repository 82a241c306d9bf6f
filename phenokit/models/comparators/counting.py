"""Comparators that give counts and no probabilities: the raw surrogates, and three topic models."""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import rankdata

from phenokit.core.errors import InputError
from phenokit.core.formats import Format
from phenokit.dictionary import Phenotype
from phenokit.models._numerics.topics import Corpus, build_corpus, feature_distributions, fit_expected, topic_scores
from phenokit.models.base import LabelFreeModel, Scored, Unfittable, require_patients
from phenokit.models.counts import Counts, dense_column
from phenokit.models.estimator import check_choice, check_number
from phenokit.models.inputs import CountTable
from phenokit.models.protocol import Traits
from phenokit.models.store import adding

# An unguided topic has no prior to start from, so a patient's counts take more passes to converge than in sureLDA.
_SCORING_PASSES = 30
# Its group is a feature's type: the name up to a colon or a digit, unless the feature is a concept.
_TYPE_PATTERN = r"(?!LOCAL:|C\d)([^:\d]+)[:\d]"


class _CountingModel(LabelFreeModel):
    def decision_function(self, X: CountTable) -> pd.DataFrame:
        """Return each patient's count for each phenotype; missing for one that could not be fitted."""
        return self._table(X, self._predict)

    def predict_proba(self, X: CountTable) -> pd.DataFrame:
        """Refuse: counts are no probabilities."""
        raise InputError(f"{type(self).__name__} gives counts, not probabilities. Call decision_function.")

    def predict(self, X: CountTable) -> pd.DataFrame:
        """Return 1 where the count is at least 1, and otherwise 0; missing for a phenotype that could not be fitted."""
        return super().predict(X)

    def scores(self, X: CountTable) -> pd.DataFrame:
        """Return the counts."""
        return self.decision_function(X)

    def _cutoff(self) -> float:
        return 1.0


class RawCount(_CountingModel):
    """The surrogate itself, which is the plainest baseline.

    Parameters
    ----------
    phenotypes : Phenotype or several
    utilization : str or None
        The column that measures how much care each patient had.
    random_state : int or None
        Unused.
    surrogate : {"icd", "nlp", "icd+nlp"}

    Examples
    --------
    >>> counts = pd.DataFrame({"HU": [3, 5], "ICD1": [0, 2], "NLP1": [1, 4]})
    >>> model = RawCount(Phenotype("asthma", "ICD1", "NLP1"), surrogate="icd+nlp").fit(counts)
    >>> model.decision_function(counts)["asthma"].tolist()
    [1.0, 6.0]
    """

    format = Format("phenokit.raw_count")
    traits = Traits("RawCount", "the count of a surrogate")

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

    def check_settings(self) -> None:
        """Refuse settings that no fit could use."""
        super().check_settings()
        check_choice("surrogate", self.surrogate, ("icd", "nlp", "icd+nlp"))

    def _fit(self, counts: Counts) -> Iterable[Scored]:
        return []

    def _predict(self, counts: Counts) -> Iterable[Scored]:
        icd, nlp = "icd" in self.surrogate, "nlp" in self.surrogate
        return self._each(lambda k: (k, slice(None), icd * counts.icd(k) + nlp * counts.nlp(k)), counts)


class ClassicalLDA(_CountingModel):
    """Unguided LDA with a topic for each phenotype and `agnostic_topics` more. The score is the count in a topic.

    Topics go to phenotypes, one each, so that their Spearman correlations with the code counts add up to the most.

    Parameters
    ----------
    phenotypes : Phenotype or several
    utilization : str or None
        The column that measures how much care each patient had.
    random_state : int or None
        Seeds the topics.
    agnostic_topics, sweeps, beta
        As in `phenokit.SureLDA`.

    Attributes
    ----------
    topic_counts_ : array
        Topics by ``features_``.
    topic_of_ : dict
        The topic of each fitted phenotype, by its position in `phenotypes`.

    References
    ----------
    Ahuja Y, Zhou D, He Z, et al. sureLDA: A multidisease automated phenotyping method for the electronic health record.
    J Am Med Inform Assoc 2020;27(8):1235-1243. doi:10.1093/jamia/ocaa079

    Examples
    --------
    >>> from phenokit.simulate.surelda import simulate_paper
    >>> cohort = simulate_paper(patients=500, features_each=3)
    >>> ClassicalLDA(cohort.phenotypes, sweeps=10).fit(cohort.features).decision_function(cohort.features).shape
    (500, 27)
    """

    format = Format("phenokit.classical_lda", migrations=(adding(scoring_passes_=30),))
    traits = Traits("ClassicalLDA", "unguided latent Dirichlet allocation")
    learned: ClassVar[tuple[str, ...]] = (*LabelFreeModel.learned, "topic_counts_", "topic_of_", "scoring_passes_")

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

    def check_settings(self) -> None:
        """Refuse settings that no fit could use."""
        super().check_settings()
        check_number("agnostic_topics", self.agnostic_topics, 1, 1000)
        check_number("sweeps", self.sweeps, 1)
        check_number("beta", self.beta, 1e-6, 1e6, whole=False)

    def _fit(self, counts: Counts) -> Iterable[Scored]:
        self.scoring_passes_ = _SCORING_PASSES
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
        return topic_scores(corpus, phi, np.ones_like(phi), self.scoring_passes_)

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
    Its parameters, attributes and source are those of `ClassicalLDA`.
    """

    format = Format(
        "phenokit.uphenome", migrations=(adding(scoring_passes_=30, type_pattern_=r"(?!LOCAL:|C\d)([^:\d]+)[:\d]"),)
    )
    traits = Traits("UPhenome", "latent Dirichlet allocation with a distribution for each type of feature")
    learned = (*ClassicalLDA.learned, "type_pattern_")

    def _fit(self, counts: Counts) -> Iterable[Scored]:
        self.type_pattern_ = _TYPE_PATTERN
        return super()._fit(counts)

    def _types(self) -> np.ndarray:
        found = [re.match(self.type_pattern_, name) for name in self.features_]
        return np.array([match[1] if match else "" for match in found])


class GPhenome(ClassicalLDA):
    """LDA in which a patient's prior on a phenotype's topic is their ICD + NLP count.

    Its parameters, attributes and source are those of `ClassicalLDA`.
    """

    format = Format("phenokit.gphenome", migrations=(adding(scoring_passes_=30),))
    traits = Traits("GPhenome", "latent Dirichlet allocation with the surrogate counts as priors")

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
