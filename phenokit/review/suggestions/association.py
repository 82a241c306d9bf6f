"""How well something marks a phenotype's patients, beyond what the size of their records explains."""

import numpy as np
import pandas as pd

_STRATA = 10
# Patients who are imagined to have the phrase and lack the mark. Of two that are as specific, the commoner comes first.
_PRIOR_PATIENTS = 10.0


def patient_tallies(marked: np.ndarray, record_size: np.ndarray) -> pd.DataFrame:
    """Return what each patient adds to the tally of a thing that they have.

    A long record holds more of everything. So a patient is `expected` to be marked as often as those in the same tenth
    by `record_size` are, as in a Mantel-Haenszel test.
    """
    stratum = np.ceil(pd.Series(record_size).rank(pct=True) * _STRATA)
    chance = pd.Series(marked, dtype=float).groupby(stratum).transform("mean")
    return pd.DataFrame(
        {"patients": 1.0, "marked": marked.astype(float), "expected": chance, "variance": chance * (1 - chance)}
    )


def score(tallies: pd.DataFrame) -> pd.Series:
    """Return the marked patients beyond those expected, as a share of the most that there could be. 0 is chance."""
    # A standard error is taken off, so that what few patients have must mark them the more clearly.
    excess = tallies.marked - tallies.expected - np.sqrt(tallies.variance)
    return excess / (tallies.patients - tallies.expected + _PRIOR_PATIENTS)
