"""Coverage of the intervals, ssROC's gain, and the speed of everything that follows a fit. All data are synthetic.

python -m benchmarks.evaluation [coverage] [differences] [thresholds] [speed] [--repeats N] [--scale S]
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit
from sklearn import metrics as sk

import phenokit as pk
from phenokit import evaluation, report
from phenokit.core.schema import FLAGS
from phenokit.evaluation.metrics import METRICS, limits, measure
from phenokit.evaluation.sample import ReviewedCharts
from phenokit.study.results import write_probabilities

# Prevalence, the distance between cases' and controls' mean scores, and what is wrong with the probabilities.
COHORTS = {
    "5%": (0.05, 2.5, None),
    "10%": (0.1, 2.0, None),
    "20%": (0.2, 1.5, None),
    "30%, overconfident": (0.3, 2.0, "overconfident"),
    "10%, 15% of cases scored 0": (0.1, 2.5, "filtered"),
}
SHOWN = ["auc", "average_precision", "ppv", "sensitivity", "specificity", "f_measure", "prevalence", "brier"]


def simulate(prevalence, distance, fault, seed=0, patients=20_000):
    """Return a cohort's labels and its table of probabilities."""
    generator = np.random.default_rng(seed)
    case = generator.random(patients) < prevalence
    odds = distance * (generator.normal(size=patients) + distance * case) - distance**2 / 2 + logit(prevalence)
    probability = expit(2 * odds + 1 if fault == "overconfident" else odds)
    if fault == "filtered":
        probability[generator.random(patients) < np.where(case, 0.15, 0.8)] = 0
    return case, pd.DataFrame({"x": probability}, pd.Index([f"{i:05}" for i in range(patients)], name="patient_id"))


def true_values(case, probability, threshold=0.5):
    """Return the whole cohort's metrics, from scikit-learn."""
    called = probability >= threshold
    return {
        "auc": sk.roc_auc_score(case, probability),
        "average_precision": sk.average_precision_score(case, probability),
        "ppv": case[called].mean(),
        "sensitivity": called[case].mean(),
        "specificity": 1 - called[~case].mean(),
        "f_measure": sk.f1_score(case, called),
        "prevalence": case.mean(),
        "brier": sk.brier_score_loss(case, probability),
    }


def reviewed(case, table, seed, **design):
    """Draw 100 charts and label them truly."""
    charts = evaluation.sample_charts(table, 100, random_state=seed, **design)
    return charts.assign(label=case[charts["patient_id"].astype(int)].astype(float))


def study(cohort, repeats, **design):
    """Return coverage, mean width and root mean squared error by method, each with a value per shown metric."""
    case, table = simulate(*cohort)
    scores = table["x"].to_numpy()
    truth = np.array([true_values(case, scores)[name] for name in SHOWN])
    shown = [list(METRICS).index(name) for name in SHOWN]
    found = {"labels": [], "ssROC": [], "bootstrap": []}
    for seed in range(repeats):
        charts = reviewed(case, table, seed, **design)
        sample = ReviewedCharts.of(*(charts[name] for name in ("label", "probability", "weight", "stratum"))).within(
            scores
        )
        for method, everyone in (("labels", None), ("ssROC", scores)):
            estimate, copies = measure(sample, 0.5, everyone, 1000, seed)
            found[method].append(np.array([estimate, *limits(estimate, copies, 0.95)])[:, shown])
        found["bootstrap"].append(_plain_bootstrap(sample, seed)[:, shown])
    results = {}
    for method, runs in found.items():
        estimate, low, high = np.array(runs).transpose(1, 0, 2)
        covered = ((low <= truth) & (truth <= high)).sum(axis=0) / np.isfinite(estimate).sum(axis=0)
        results[method] = covered, np.nanmean(high - low, axis=0), np.sqrt(np.nanmean((estimate - truth) ** 2, axis=0))
    return results, truth[0]


def _plain_bootstrap(sample, seed, draws=500):
    """The usual interval, for comparison: percentiles of charts resampled within strata."""
    from phenokit.evaluation.metrics import _metrics

    generator, times = np.random.default_rng(seed), np.ones((draws + 1, len(sample.case)))
    for stratum in np.unique(sample.stratum):
        members = np.flatnonzero(sample.stratum == stratum)
        times[1:, members] = generator.multinomial(len(members), np.full(len(members), 1 / len(members)), draws)
    score, group = np.unique(sample.score, return_inverse=True)
    mass, grouping = times * sample.weight + 1e-12, np.eye(len(score))[group]
    values = _metrics((mass * sample.case) @ grouping, (mass * ~sample.case) @ grouping, score, 0.5)
    return np.array([values[0], *np.quantile(values[1:], [0.025, 0.975], axis=0)])


def table(header, rows):
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def coverage(options):
    """How often 95% intervals from 100 charts hold the cohort's true value, and what ssROC gains."""
    names = [METRICS[name] for name in SHOWN]
    stratified = {name: study(cohort, options.repeats) for name, cohort in COHORTS.items()}
    rows = [
        [f"{name}, AUC {auc:.2f}", *(f"{100 * share:.1f}" for share in results["labels"][0])]
        for name, (results, auc) in stratified.items()
    ]
    for method, title in (("ssROC", "With ssROC"), ("bootstrap", "Plain stratified bootstrap")):
        shares = 100 * np.array([results[method][0] for results, _ in stratified.values()])
        rows.append(
            [f"{title}, range", *(f"{a:.0f}-{b:.0f}" for a, b in zip(shares.min(0), shares.max(0), strict=True))]
        )
    table(["Prevalence", *names], rows)
    simple = {name: study(COHORTS[name], options.repeats, edges=()) for name in ("20%", "30%, overconfident")}
    rows = []
    for design, studies in (("Stratified", stratified), ("Simple random", simple)):
        for at, title, power in ((1, "interval width", 1), (2, "mean squared error", 2)):
            ratios = np.mean([(r["ssROC"][at] / r["labels"][at]) ** power for r, _ in studies.values()], axis=0)
            rows.append([f"{design}: {title}", *(f"{ratio - 1:+.0%}" for ratio in ratios)])
    table(["Change with ssROC", *names], rows)


def differences(options):
    """How often the paired interval holds the true difference between a model and a noisier one."""
    shown, shares = [name for name in SHOWN if name != "prevalence"], []
    for cohort in (COHORTS["10%"], COHORTS["30%, overconfident"], (0.15, 2.0, None, 0, 2000)):
        case, first = simulate(*cohort)
        models = {"first": first, "noisy": expit(logit(first) + np.random.default_rng(1).normal(0, 1.2, first.shape))}
        before, after = (pd.Series(true_values(case, scores["x"].to_numpy())) for scores in models.values())
        gap, covered = (after - before)[shown], []
        for seed in range(options.repeats // 5):
            found = evaluation.differences(models, reviewed(case, first, seed)).set_index("metric").loc[shown]
            covered.append((found["low"] <= gap) & (gap <= found["high"]))
        shares.append([f"{cohort[0]:.0%} of {len(case):,}", *(f"{100 * s:.0f}" for s in np.mean(covered, axis=0))])
    table(["Prevalence", *(METRICS[name] for name in shown)], shares)


def thresholds(options):
    """The PPV of a threshold chosen for 0.9: on the labels that chose it, as reported, and in truth."""
    rows = []
    for name, cohort in COHORTS.items():
        case, probabilities = simulate(*cohort)
        scores, runs = probabilities["x"].to_numpy(), []
        for seed in range(options.repeats // 5):
            charts = reviewed(case, probabilities, seed)
            chosen = evaluation.choose_threshold(probabilities, charts, ppv=0.9).set_index("metric").loc["ppv"]
            if np.isfinite(chosen["estimate"]):
                called, truth = (
                    charts[charts["probability"] >= chosen["threshold"]],
                    case[scores >= chosen["threshold"]],
                )
                own = np.average(called["label"], weights=called["weight"])
                true = truth.mean()
                runs.append([own, chosen["estimate"], true, true < chosen["low"], true > chosen["high"]])
        *means, below, above = np.mean(runs, axis=0)
        rows.append([name, *(f"{mean:.3f}" for mean in means), f"{below:.0%}", f"{above:.0%}"])
    table(["Prevalence", "On its own labels", "Reported", "True", "True below the interval", "Above it"], rows)


class _Weights:
    """Stands in for a fitted model, whose own speed is measured elsewhere."""

    prevalence_ = None

    def __init__(self, columns):
        self.columns = columns

    def top_features(self, phenotype, n):
        return pd.Series(1 / np.arange(1, n + 1), self.columns[(int(phenotype) + np.arange(n)) % len(self.columns)])


def _hospital(patients, phenotypes):
    generator = np.random.default_rng(0)
    ids = pd.Index([f"{i:07}" for i in range(patients)], name="patient_id")
    names = np.array([f"{i:05}" for i in range(max(phenotypes, 50))], object)
    who, what = generator.integers(patients, size=50 * patients), generator.integers(len(names), size=50 * patients)
    dates = np.datetime64("2010-01-01") + generator.integers(4000, size=len(who))
    codes = pd.DataFrame({"patient_id": ids[who], "date": dates, "system": "CPT", "code": names[what]})
    text = "The patient has asthma. " + "Other findings are unremarkable. " * 30
    notes = codes[["patient_id", "date"]][: 5 * patients].assign(note_id=lambda t: t.index.astype(str), text=text)
    spans = {"start": 16, "end": 22, "text": "asthma", "sentence_start": 0, "sentence_end": 23}
    # A patient with a mention that counts is never a control, so half of them have only negated ones.
    affirmed = np.arange(patients) % 2 == 0
    flags = dict.fromkeys(FLAGS, False) | {"negated": ~affirmed[who[: len(notes)]]}
    mentions = notes.assign(concept="C1", **spans, **flags)
    counts = sparse.csr_array((np.ones(len(who)), (who, what)))
    columns = pd.Index([*("CPT:" + names), "C1", "HU"])
    features = pk.FeatureTable(
        sparse.hstack([counts, np.column_stack([5 * affirmed, np.full(patients, 5)])]), ids, columns
    )
    defined = [pk.Phenotype(str(k), icd=columns[k], nlp="C1" if k < 6 else ()) for k in range(phenotypes)]
    scores = pd.DataFrame(generator.random((phenotypes, patients)).T ** 12, ids, [p.name for p in defined], copy=False)
    return scores, pk.Evidence(features, defined, codes=codes, mentions=mentions, notes=notes), mentions, notes


def _timings(patients, phenotypes, out):
    scores, evidence, mentions, notes = _hospital(patients, phenotypes)
    model, seconds = _Weights(evidence.features.features.index), {}

    def timed(name, job, *arguments, **options):
        start = time.process_time()
        result = job(*arguments, **options)
        seconds[name] = f"{time.process_time() - start:.2f}"
        return result

    charts = evaluation.sample_charts(scores, phenotypes=scores.columns[:6])
    labels = charts.assign(label=np.random.default_rng(0).random(len(charts)) < charts["probability"])
    timed("Review sheet, 600 charts", pk.write_review, out / "review.xlsx", charts, evidence, model)
    timed("Evaluate 6 phenotypes", evaluation.evaluate, scores, labels)
    timed("The same with ssROC", evaluation.evaluate, scores, labels, ssroc=True)
    many = scores.iloc[:20_000, :6] > np.random.default_rng(1).random((min(patients, 20_000), 6))
    timed("Evaluate 6, on up to 20,000 labels each", evaluation.evaluate, scores, many)
    timed("Choose 6 thresholds", evaluation.choose_threshold, scores, labels, ppv=0.9)
    timed("Report", report.write_report, out / "r.html", scores, features=evidence.features, model=model, labels=labels)
    seconds["Report"] += f" ({(out / 'r.html').stat().st_size / 1e6:.2f} MB)"
    timed("Explain one patient", lambda: report.explain(scores.index[0], "0", scores, evidence, model).to_html())
    write_probabilities(scores, out / "probabilities.csv")
    timed("Read probabilities.csv", evaluation.as_probabilities, out / "probabilities.csv")
    timed("Phecode rule", pk.phecode_rule, evidence)
    cohort = timed("Cohort with first dates", pk.build_cohort, scores, evidence)
    timed("Save it as Parquet", pk.write_cohort, cohort, out / "cohort.parquet")
    timed("REGENIE file", pk.export_gwas, cohort, out / "pheno.tsv", tool="regenie")
    timed("NOTE_NLP with snippets", pk.export_note_nlp, mentions, out / "note_nlp.csv", notes=notes)
    return seconds


def speed(options):
    """CPU seconds for each step, with 50 codes, 5 notes and 5 mentions per patient."""
    sizes, columns = [(2000, 6), (int(100_000 * options.scale), 1500)], []
    for size in sizes:
        with tempfile.TemporaryDirectory() as out:
            columns.append(_timings(*size, Path(out)))
    header = ["CPU seconds", *(f"{patients:,} patients x {phenotypes:,} phenotypes" for patients, phenotypes in sizes)]
    table(header, [[name, *(column[name] for column in columns)] for name in columns[0]])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coverage, differences, thresholds, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; a data folder is accepted and not needed")
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pk.PhenokitWarning)
    for name in [name for name in arguments.parts if name in parts] or parts:
        parts[name](arguments)
