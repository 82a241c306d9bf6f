"""The form of the scorecards that a new fit makes. A saved model has its own."""

import numpy as np

from phenokit.models.scorecard.card import ScorecardForm

FORM = ScorecardForm(
    np.log1p([0, 0.5, 1, 2, 4, 8, 16, 32, np.inf]), no_evidence=0.01, most_log_odds=30.0, least_ratio=1e-6
)
ICD, NLP, TERMS = FORM.icd, FORM.nlp, FORM.nlp.stop
