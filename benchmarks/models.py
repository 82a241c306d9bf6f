"""PheNorm, MAP and sureLDA beside the published results of the R packages, and beside tomotopy's LDA.

python -m benchmarks.models DATA [--scale 0.1]
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import tomotopy
from sklearn.metrics import roc_auc_score

import phenokit as pk
from phenokit.models._numerics import gibbs, threads
from phenokit.simulate import cohorts
from phenokit.simulate.surelda import simulate_paper, simulate_phenome

# AUC, Brier score and CPU seconds, from DATA/README.md.
R_SMALL = {"PheNorm": (0.880, 0.049, 45), "MAP": (0.875, 0.061, 3), "sureLDA": (0.881, 0.060, 47)}
R_PHECAP = {"PheNorm": (0.891, 0.137, 2.7), "MAP": (0.835, 0.214, 1.0), "sureLDA": (0.894, 0.138, 23)}
TEN = [pk.Phenotype(f"Y{k}", icd=f"ICD{k}", nlp=f"NLP{k}") for k in range(1, 11)]
GIBBS = partial(pk.SureLDA, inference="gibbs")


def cpu_seconds(function, repeats=3):
    times = []
    for _ in range(repeats):
        started = time.process_time()
        function()
        times.append(time.process_time() - started)
    return min(times)


def mean_auc(labels, probabilities):
    return np.mean([roc_auc_score(labels[name], probabilities.loc[labels.index, name]) for name in labels])


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def beside_r(model, counts, labels, reference):
    probabilities = model.fit(counts).predict_proba(counts)
    brier = ((probabilities.loc[labels.index] - labels) ** 2).to_numpy().mean()
    ours = f"{mean_auc(labels, probabilities):.3f}", f"{brier:.3f}", f"{cpu_seconds(lambda: model.fit(counts)):.3f}"
    theirs = f"{reference[0]:.3f}", f"{reference[1]:.3f}", str(reference[2])
    return probabilities, [f"{a} ({b})" for a, b in zip(ours, theirs, strict=True)]


def small_cohort(counts, labels):
    header("500 patients, 10 phenotypes", "Mean AUC (R)", "Brier (R)", "Warm fit, CPU s (R)")
    models = {"PheNorm": pk.PheNorm, "MAP": pk.MAP, "sureLDA": pk.SureLDA, "sureLDA, Gibbs": GIBBS}
    for name, model in models.items():
        row(name, *beside_r(model(TEN), counts, labels, R_SMALL[name.partition(",")[0]])[1])


def phecap_cohort(counts, data):
    labels = pd.read_csv(data / "cohorts/phecap_labels.csv", index_col=0)
    reference = pd.read_csv(data / "reference/phecap_probabilities.csv.gz", index_col=0)
    selected = pd.read_csv(data / "reference/phecap_safe.csv").query("selected == 1")["feature"]
    features = {"surrogates": ["main_ICD", "main_NLP"], "R's 9 SAFE features": selected, "all 587": counts.columns}
    header("PheCAP, 99 labels", "Features", "AUC (R)", "Brier (R)", "Warm fit, CPU s (R)", "Correlation with R")
    for name, model, chosen, column in [
        ("PheNorm", pk.PheNorm, "surrogates", "phenorm"),
        ("PheNorm", pk.PheNorm, "all 587", "phenorm"),
        ("MAP", pk.MAP, "surrogates", "map"),
        ("sureLDA", pk.SureLDA, "R's 9 SAFE features", "surelda_safe"),
        ("sureLDA", pk.SureLDA, "all 587", "surelda_safe"),
    ]:
        table = counts[list({"HU", *features[chosen]})]
        ours, cells = beside_r(model(pk.Phenotype("label", "main_ICD", "main_NLP")), table, labels, R_PHECAP[name])
        row(name, chosen, *cells, f"{ours['label'][counts['main_ICD'] > 0].corr(reference[column]):.3f}")


def beside_tomotopy(name, counts, phenotypes, agnostic):
    events = counts.drop(columns="HU")
    tokens = int(events.to_numpy().sum())
    sweeps = int(np.clip(4_000_000 // tokens, 3, 200))
    peer = tomotopy.LDAModel(k=len(phenotypes) + agnostic, seed=0)
    peer.optim_interval = 0
    for patient in events.to_numpy():
        peer.add_doc(np.repeat(events.columns.to_numpy(), patient).tolist())
    peer.train(0, workers=1)
    theirs = cpu_seconds(lambda: peer.train(sweeps, workers=1)) / sweeps
    with patch.object(gibbs, "Chain", wraps=gibbs.Chain) as started:
        GIBBS(phenotypes, agnostic_topics=agnostic, sweeps=1).fit(counts)
    chain = gibbs.Chain(*started.call_args.args)
    ours = cpu_seconds(lambda: [chain.sweep() for _ in range(sweeps)]) / sweeps
    fit = cpu_seconds(lambda: pk.SureLDA(phenotypes, agnostic_topics=agnostic).fit(counts))
    speeds = f"{tokens / ours / 1e6:.0f} ({tokens / theirs / 1e6:.0f})", f"{theirs / ours:.1f}"
    row(name, f"{tokens:,}", str(peer.k), *speeds, f"{fit:.3f} ({200 * theirs:.2f})", f"{200 * theirs / fit:.0f}")


def inference(scale):
    paper = simulate_paper(round(2000 * scale) + 500, 10)
    tables = {"27 phenotypes": (paper.features, paper.labels, paper.phenotypes)}
    for simulate in (cohorts.clinic, cohorts.encounters, cohorts.factors):
        counts, truth = simulate(round(2000 * scale) + 500)
        tables[simulate.__name__] = counts, truth.to_frame("y"), [pk.Phenotype("y", "ICD", "NLP")]
    header("Synthetic cohort, mean AUC", "PheNorm", "sureLDA", "Gibbs", "Uniform weights", "Gibbs, uniform weights")
    models = pk.PheNorm, pk.SureLDA, GIBBS, partial(pk.SureLDA, weights="uniform"), partial(GIBBS, weights="uniform")
    for name, (counts, labels, phenotypes) in tables.items():
        row(name, *(f"{mean_auc(labels, m(phenotypes).fit(counts).predict_proba(counts)):.3f}" for m in models))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="size of the synthetic cohorts")
    arguments = parser.parse_args()
    data, patients = arguments.data, round(2000 * arguments.scale)
    small, labels = (pd.read_csv(data / f"cohorts/surelda_{name}.csv", index_col=0) for name in ("counts", "labels"))
    phecap = pd.read_csv(data / "cohorts/phecap_counts.csv.gz", index_col=0)
    phecap = phecap.rename(columns={"healthcare_utilization": "HU"})
    warnings.simplefilter("ignore", pk.PhenokitWarning)  # the rarest synthetic phenotypes are not fitted
    with patch.object(threads, "cores", return_value=1):
        small_cohort(small, labels)
        phecap_cohort(phecap, data)
        columns = "Gibbs, million tokens/s (tomotopy)", "Times", "Default fit, CPU s (200 sweeps of tomotopy)", "Times"
        header("Counts", "Tokens", "Topics", *columns)
        beside_tomotopy("500-patient cohort", small, TEN, 20)
        beside_tomotopy("500-patient cohort", small, TEN, 10)
        beside_tomotopy("PheCAP, first part", phecap.head(patients), [pk.Phenotype("y", "main_ICD", "main_NLP")], 20)
        for name, cohort in [
            ("27 phenotypes", simulate_paper(patients, 30)),
            ("100 rare phenotypes", simulate_phenome(4 * patients, 1000, 100)),
        ]:
            beside_tomotopy(name, cohort.features.to_frame(), cohort.phenotypes, 20)
        inference(arguments.scale)


if __name__ == "__main__":
    main()
