"""Surrogate-assisted feature extraction (SAFE): choosing a phenotype's features without labels."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from phenokit.core.errors import InputError, listing
from phenokit.core.formats import Format, State
from phenokit.core.progress import progress
from phenokit.dictionary import Phenotype, match_columns
from phenokit.features.disclosure import is_rare
from phenokit.models._numerics.lasso_path import lasso_path
from phenokit.models._numerics.threads import in_threads, serial_blas
from phenokit.models.demographics import without_race
from phenokit.models.estimator import Estimator
from phenokit.models.inputs import CountTable, read_source
from phenokit.models.protocol import Traits
from phenokit.models.store import adding

_FEWEST_SILVER_LABELS = 10


class SAFE(Estimator):
    """Select the features that tell patients with many counts of a surrogate from those with hardly any.

    For the ICD surrogate, the NLP surrogate and their sum, subsamples of such silver cases and controls are fitted by
    the lasso, without that surrogate's own columns, and the penalty is chosen by BIC.

    Parameters
    ----------
    phenotype : Phenotype
    case_count, control_count : float
        Silver cases have at least, and silver controls at most, this count. A surrogate that leaves fewer than 10 of
        either is passed over.
    subsamples, subsample_size : int
        The number of fits per surrogate, and the most patients in one, half of them cases.
    threshold : float
        The share of all fits in which a feature must be selected.
    random_state : int, optional
        Seeds the subsamples.

    Attributes
    ----------
    frequency_ : Series
        By feature, the share of fits that selected it. A surrogate's own columns count as selected.
    selected_ : list of str
        The features kept, most frequent first.
    rare_ : Index
        The features that fewer than 11 patients have. They are left out of a saved model.

    Notes
    -----
    The R package PheCAP has the same method. docs/lasso.md compares the two.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> ill = rng.random(600) < 0.3
    >>> counts = pd.DataFrame({"code": rng.poisson(15 * ill), "drug": rng.poisson(1 + 3 * ill)})
    >>> counts["noise"] = rng.poisson(2, 600)
    >>> SAFE(Phenotype("disease", icd="code"), subsamples=20).fit(counts).selected_
    ['code', 'drug']
    """

    format = Format("phenokit.safe", migrations=(adding(rare_=pd.Index([])),))
    traits = Traits("SAFE", "surrogate-assisted feature extraction", reads="matrix")
    learned = ("frequency_", "selected_", "rare_")

    def __init__(
        self,
        phenotype: Phenotype,
        case_count: float = 10,
        control_count: float = 1,
        subsamples: int = 200,
        subsample_size: int = 1000,
        threshold: float = 0.5,
        random_state: int | None = 0,
    ) -> None:
        self.phenotype = phenotype
        self.case_count = case_count
        self.control_count = control_count
        self.subsamples = subsamples
        self.subsample_size = subsample_size
        self.threshold = threshold
        self.random_state = random_state

    def fit(self, X: CountTable, y: None = None) -> Self:
        """Select among the columns of a table of raw counts. Measured values, such as BMI, are no candidates."""
        if not isinstance(self.phenotype, Phenotype):
            raise InputError("SAFE selects features for one Phenotype at a time.")
        source = without_race(read_source(X, [self.phenotype], None, None))
        # Sorted, so that the subsamples do not depend on the order of rows or columns.
        columns = np.array([j for j in source.names.argsort() if not source.measured[j]], dtype=int)
        counts, names = source.matrix[source.ids.astype(str).argsort()][:, columns], source.names[columns]
        if len(wrong := np.unique(counts.indices[~(np.isfinite(counts.data) & (counts.data >= 0))])):
            raise InputError(f"The column {listing(names[wrong])} has negative or missing counts. Correct them.")
        logs = counts.log1p().astype(np.float32)
        surrogates = list(self._surrogates(counts, names))
        if not surrogates or self.subsamples < 1:
            raise InputError(
                f"No surrogate of {self.phenotype.name!r} has {_FEWEST_SILVER_LABELS} patients with a count of "
                f"{self.case_count} or more and as many with {self.control_count} or less. Change case_count or "
                "control_count."
            )
        rng, half, times = np.random.default_rng(self.random_state), self.subsample_size // 2, np.zeros(len(names))
        draws = (
            (own, *(rng.choice(pool, min(half, len(pool)), replace=False) for pool in pools))
            for own, *pools in surrogates
            for _ in range(self.subsamples)
        )
        fits = len(surrogates) * self.subsamples
        with serial_blas(), progress("Selecting features", fits) as advance:
            for selected in in_threads(lambda draw: _select(logs, *draw), draws, fits * half * len(names)):
                times += selected
                advance(1)
        self.frequency_ = pd.Series(times / fits, names, name="frequency").sort_values(ascending=False, kind="stable")
        self.selected_ = self.frequency_.index[self.frequency_ >= self.threshold].tolist()
        self.rare_ = names[is_rare(counts)].difference([*self.phenotype.icd, *self.phenotype.nlp])
        return self

    def _state(self) -> State:
        state, rare = super()._state(), set(self.rare_)
        selected = [name for name in self.selected_ if name not in rare]
        return state | {"frequency_": self.frequency_.drop(list(rare)), "selected_": selected, "rare_": pd.Index([])}

    def _surrogates(self, counts: sparse.csr_array, names: pd.Index) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield each usable surrogate's columns, silver cases and silver controls."""
        icd, nlp = self.phenotype.icd, self.phenotype.nlp
        for patterns in dict.fromkeys(filter(None, [icd, nlp, icd + nlp])):
            own = match_columns(patterns, names)
            count = counts[:, own].sum(axis=1)
            cases, controls = np.flatnonzero(count >= self.case_count), np.flatnonzero(count <= self.control_count)
            if min(len(cases), len(controls)) >= _FEWEST_SILVER_LABELS:
                yield own, cases, controls


def _select(logs: sparse.csr_array, own: np.ndarray, cases: np.ndarray, controls: np.ndarray) -> np.ndarray:
    X = logs[np.concatenate([cases, controls])].tocsc().toarray()
    X[:, own] = 0
    cost = np.log(len(X))
    path = lasso_path(X, np.arange(len(X)) < len(cases), feature_cost=cost)
    chosen = path.coefficients != 0
    selected = chosen[np.argmin(path.deviances + cost * chosen.sum(axis=1))]
    selected[own] = True
    return selected
