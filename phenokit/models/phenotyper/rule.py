"""The rule that stands in where the data cannot support a fit."""

import numpy as np
from scipy.special import logit

from phenokit.models.phenotyper.form import FORM, TERMS, UNSEEN_CEILING
from phenokit.models.scorecard.card import BASELINE, TOTAL, Scorecard

# The probabilities of one and of two codes or mentions. One code is right more often than not in the real data that
# phenokit is measured on, and less often in deep records. Two are the usual definition of a case.
ONE, TWO = 0.6, 0.8
CUTOFF = 0.5
STATEMENT = f"one code or mention gives {ONE}, two give {TWO}, and none gives 0"


def count_rule() -> Scorecard:
    """Return the scorecard whose log-odds are a straight line in log(1 + codes + mentions)."""
    terms = np.zeros(TERMS)
    terms[TOTAL] = (logit(TWO) - logit(ONE)) / (np.log1p(2) - np.log1p(1))
    terms[BASELINE] = logit(ONE) - terms[TOTAL] * np.log1p(1)
    return Scorecard(FORM, terms, np.zeros(2), np.zeros(0, dtype=int), np.zeros(0), UNSEEN_CEILING)
