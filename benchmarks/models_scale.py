"""Time and peak memory of one label-free model at the sureLDA paper's size and at phenome scale.

python -m benchmarks.models_scale [--size paper|phenome] [--model SureLDA] [--scale 0.1]
"""

import argparse
import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from sklearn.metrics import roc_auc_score

import phenokit as pk
from phenokit.core.jit import cores
from phenokit.simulate.surelda import simulate_paper, simulate_phenome

SIZES = {"paper": simulate_paper, "phenome": simulate_phenome}


def timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def measure(size, model_name, scale):
    warnings.simplefilter("ignore", pk.PhenokitWarning)  # the table counts the phenotypes that were fitted
    make = getattr(pk, model_name)
    small = simulate_paper(2000, 3)
    make(small.phenotypes).fit(small.features).predict_proba(small.features)  # compiles the kernels
    cohort = SIZES[size](round(100_000 * scale))
    table = cohort.features
    model, fit = timed(lambda: make(cohort.phenotypes).fit(table))
    probabilities, predict = timed(lambda: model.predict_proba(table))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    patient = table.select(patients=table.patients.index[:1])
    _, one = timed(lambda: model.predict_proba(patient))
    with tempfile.TemporaryDirectory() as folder:
        _, save = timed(lambda: model.save(folder))
        _, load = timed(lambda: pk.load_model(folder))
    fitted = model.status_.index[model.status_ == "ok"]
    sample = [name for name in fitted[:: max(1, len(fitted) // 100)] if cohort.labels[name].any()]
    auc = np.mean([roc_auc_score(cohort.labels[name], probabilities[name]) for name in sample])
    shape = f"{table.shape[0]:,} x {table.shape[1] - 1:,} x {len(cohort.phenotypes):,}"
    return (
        f"| {model_name} | {shape} | {table.matrix.nnz / len(table):,.0f} | {fit:.1f} | {predict:.1f} | {peak:.1f} "
        f"| {one * 1000:.0f} | {save:.2f} / {load:.2f} | {len(fitted):,} | {auc:.3f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="not read: the counts are synthetic")
    parser.add_argument("--size", choices=SIZES, action="append")
    parser.add_argument("--model", choices=["SureLDA", "PheNorm", "MAP", "Phenotyper"], action="append")
    parser.add_argument("--scale", type=float, default=1, help="share of the 100,000 patients")
    arguments = parser.parse_args()
    print(f"Wall-clock time on {cores()} cores. Peak memory includes the input table.\n")
    print(
        "| Model | Patients x features x phenotypes | Non-zero each | Fit, s | Predict, s | Peak GB "
        "| One patient, ms | Save / load, s | Fitted | Mean AUC |\n|---|---|---|---|---|---|---|---|---|---|"
    )
    for size in arguments.size or SIZES:
        for model in arguments.model or ["SureLDA"]:
            # A new process for each, so that the peak is its own.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(measure, size, model, arguments.scale).result(), flush=True)


if __name__ == "__main__":
    main()
