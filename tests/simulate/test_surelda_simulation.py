import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from phenokit.core.errors import InputError
from phenokit.simulate.surelda import simulate_paper, simulate_phenome


def test_the_27_phenotypes_cross_three_levels_of_three_factors():
    cohort = simulate_paper(patients=8000, features_each=3)
    counts, labels, design = cohort.features.to_frame(), cohort.labels, cohort.design
    assert len(design.drop_duplicates()) == 27
    levels = ["low", "medium", "high"]
    np.testing.assert_allclose(labels.mean().groupby(design["prevalence"]).mean()[levels], [0.02, 0.08, 0.2], rtol=0.1)
    for factor, column in [("surrogates", "ICD{}"), ("surrogates", "NLP{}"), ("others", "X{}_1")]:
        aucs = labels.apply(lambda y, column=column: roc_auc_score(y, counts[column.format(y.name[1:])]))
        assert aucs.groupby(design[factor]).mean()[levels].diff().min() > 0.03
    # floor(Exponential(m)) is at least 1 with probability exp(-1 / m).
    controls = counts["ICD1"][(labels["Y1"] == 0) & (counts["HU"] == 2)]
    assert (controls > 0).mean() == pytest.approx(np.exp(-1 / (0.51 * 3**0.3)), abs=0.03)


def test_a_phenome_has_about_150_features_a_patient_and_telling_codes():
    cohort = simulate_phenome(patients=1000)
    common = cohort.design["prevalence"].idxmax()
    code = cohort.features.select(features=[f"ICD{common[1:]}"]).to_frame().iloc[:, 0]
    assert cohort.features.shape == (1000, 5001)
    assert 130 < cohort.features.matrix.nnz / 1000 < 170
    assert roc_auc_score(cohort.labels[common], code) > 0.85


@pytest.mark.parametrize("simulate", [simulate_paper, simulate_phenome])
def test_the_seed_decides_the_data(simulate):
    first, again, other = (simulate(20, seed=seed).features.matrix for seed in (1, 1, 2))
    assert (first != again).nnz == 0 < (first != other).nnz
    with pytest.raises(InputError):
        simulate(0)
