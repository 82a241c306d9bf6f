"""The form of the scorecards that a new fit makes. A saved model has its own."""

import numpy as np
from scipy.special import logit

from phenokit.models.scorecard.card import ScorecardForm

FORM = ScorecardForm(
    knots=np.log1p([0, 0.5, 1, 2, 4, 8, 16, 32, np.inf]),
    no_evidence=1.0,
    most_log_odds=30.0,
    least_ratio=1e-6,
    # What was written down twice outweighs anything inferred: features can only add to it.
    most_against=0.0,
)
ICD, NLP, TERMS = FORM.icd, FORM.nlp, FORM.nlp.stop

# The highest log-odds of a patient with no code or mention. A drug or a test has other uses than this disease.
UNRECORDED_CEILING = float(logit(0.8))
# The same where no fit has seen such patients, as in a data mart: they are taken for non-cases.
UNSEEN_CEILING = float(logit(1e-6))
