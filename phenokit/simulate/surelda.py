"""Synthetic count tables: the sureLDA paper's 27 phenotypes, and a whole phenome."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse

from phenokit.core.errors import InputError
from phenokit.core.schema import UTILIZATION
from phenokit.dictionary import Phenotype
from phenokit.features.table import FeatureTable

LEVELS = ("low", "medium", "high")
FACTORS = ("prevalence", "surrogates", "others")
_PREVALENCE = (0.02, 0.08, 0.2)
# Exponential means in cases at each level, the mean in controls, and the power of utilization. The medium level is that
# of the R package's example data; the paper's own values are in a supplement that is not public.
_ICD = ((2.25, 4.5, 9.0), 0.51, 0.3)
_NLP = ((1.4, 2.1, 4.2), 0.81, 0.25)
_OTHER = ((1.2, 1.8, 2.7), 0.83, 0.2)
_BLOCK_CELLS = 5_000_000


@dataclass(frozen=True)
class SimulatedCohort:
    """Synthetic counts with their truth: `labels` by patient id, and `design`, the settings of each phenotype."""

    features: FeatureTable
    labels: pd.DataFrame
    phenotypes: list[Phenotype]
    design: pd.DataFrame


def simulate_paper(patients: int = 100_000, features_each: int = 200, seed: int = 0) -> SimulatedCohort:
    """Draw 27 phenotypes: three levels each of prevalence, surrogate strength and other features' strength.

    Each phenotype has `features_each` columns, its two surrogates among them. A count is
    ``floor((H + 1) ** a * Exponential(m))``, with utilization H drawn from Poisson(2) and m larger in cases.

    Examples
    --------
    >>> simulate_paper(patients=100, features_each=4).features.shape
    (100, 109)
    """
    if patients < 1 or features_each < 2:
        raise InputError("The simulation needs at least 1 patient and 2 features for each phenotype.")
    rng = np.random.default_rng(seed)
    levels = np.array(list(product(range(3), repeat=3)))
    labels = rng.random((patients, 27)) < np.take(_PREVALENCE, levels[:, 0])
    visits = rng.poisson(2, patients)
    kinds = [(_ICD, 1), (_NLP, 1)] + [(_OTHER, 2)] * (features_each - 2)
    settings = [(means[level[factor]], *rest) for level in levels for (means, *rest), factor in kinds]
    in_cases, in_controls, power = np.array(settings, dtype=np.float32).T
    effects = (np.arange(visits.max() + 1, dtype=np.float32)[:, None] + 1) ** power

    def draw(rows: slice) -> sparse.csr_array:
        means = np.where(np.repeat(labels[rows], features_each, axis=1), in_cases, in_controls) * effects[visits[rows]]
        counts = np.floor(means * rng.standard_exponential(means.shape, dtype=np.float32))
        return sparse.csr_array(np.column_stack([visits[rows].astype(np.float32), counts]))

    names = []
    for k in range(1, 28):
        names += [f"ICD{k}", f"NLP{k}", *(f"X{k}_{j}" for j in range(1, features_each - 1))]
    design = pd.DataFrame(np.take(LEVELS, levels), columns=list(FACTORS))
    return _cohort(_stack(draw, patients, len(names)), names, labels, design)


def simulate_phenome(
    patients: int = 100_000, features: int = 5_000, phenotypes: int = 1_500, seed: int = 0
) -> SimulatedCohort:
    """Draw many mostly rare phenotypes, with about 150 non-zero features a patient at the default size.

    Utilization is heavy-tailed. A case has its code, its mentions and three of the other features, which phenotypes
    share, each with some probability. Anyone may have a stray code or mention, and common background features.

    Examples
    --------
    >>> simulate_phenome(patients=100, features=50, phenotypes=10).labels.shape
    (100, 10)
    """
    others = features - 2 * phenotypes
    if patients < 1 or phenotypes < 1 or others < 1:
        raise InputError("The simulation needs a patient, a phenotype, and more than 2 features for each phenotype.")
    rng = np.random.default_rng(seed)
    prevalence = np.clip(rng.lognormal(np.log(0.005), 1, phenotypes), 0.001, 0.3)
    activity = rng.lognormal(-0.18, 0.6, patients)
    visits = 1 + rng.poisson(20 * activity)
    related = 2 * phenotypes + rng.integers(others, size=(phenotypes, 3))
    columns_of = np.column_stack([np.arange(phenotypes), phenotypes + np.arange(phenotypes), related])
    popularity = 1 / (np.arange(others) + 20.0)
    background = np.r_[prevalence, 1.5 * prevalence, 0.04 * others * popularity / popularity.sum()]
    labels = np.zeros((patients, phenotypes), dtype=bool)

    def draw(rows: slice) -> sparse.csr_array:
        size, busy = len(visits[rows]), activity[rows]
        labels[rows] = rng.random((size, phenotypes)) < prevalence * np.sqrt(busy)[:, None]
        case, disease = np.nonzero(labels[rows])
        recorded = rng.random((len(case), 5)) < [0.9, 0.9, 0.6, 0.6, 0.6]
        signal = recorded * (1 + rng.negative_binomial(2, 2 / (2 + np.sqrt(busy[case, None]) * [4, 6, 2, 2, 2])))
        who = np.repeat(np.arange(size), rng.poisson(busy * background.sum()))
        what = rng.choice(features, len(who), p=background / background.sum())
        noise = rng.geometric(np.where(what < 2 * phenotypes, 0.75, 0.5))
        cells = (
            np.r_[visits[rows], signal.ravel(), noise],
            (
                np.r_[np.arange(size), np.repeat(case, 5), who],
                np.r_[np.zeros(size, int), 1 + columns_of[disease].ravel(), 1 + what],
            ),
        )
        block = sparse.csr_array(cells, shape=(size, features + 1))
        block.eliminate_zeros()
        return block

    names = [f"{kind}{k}" for kind in ("ICD", "NLP") for k in range(1, phenotypes + 1)]
    names += [f"X{j}" for j in range(1, others + 1)]
    return _cohort(_stack(draw, patients, features), names, labels, pd.DataFrame({"prevalence": prevalence}))


def _stack(draw: Callable[[slice], sparse.csr_array], patients: int, features: int) -> sparse.csr_array:
    step = max(1, _BLOCK_CELLS // features)
    # Buffers that grow in place keep the peak at the size of the finished matrix; stacking blocks would double it.
    data, indices, lengths = bytearray(), bytearray(), [np.zeros(1, np.int64)]
    for first in range(0, patients, step):
        block = draw(slice(first, first + step))
        data += block.data.astype(np.float64).data
        indices += block.indices.astype(np.int32).data
        lengths.append(np.diff(block.indptr))
    starts = np.concatenate(lengths).cumsum()
    parts = (
        np.frombuffer(data),
        np.frombuffer(indices, np.int32),
        starts.astype(np.int32 if starts[-1] < 2**31 else int),
    )
    return sparse.csr_array(parts, shape=(patients, features + 1))


def _cohort(matrix: sparse.csr_array, names: list[str], labels: np.ndarray, design: pd.DataFrame) -> SimulatedCohort:
    phenotypes = [Phenotype(f"Y{k}", icd=f"ICD{k}", nlp=f"NLP{k}") for k in range(1, labels.shape[1] + 1)]
    table = FeatureTable(matrix, [str(row) for row in range(1, len(labels) + 1)], [UTILIZATION, *names])
    columns = pd.Index([phenotype.name for phenotype in phenotypes])
    truth = pd.DataFrame(labels.view(np.int8), index=table.patients.index, columns=columns)
    return SimulatedCohort(table, truth, phenotypes, design.set_axis(columns))
