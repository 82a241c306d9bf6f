"""report.html: one file that describes a run, and holds no patient id and no note text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from phenokit.cohort.checks import by_urgency, check_fits
from phenokit.cohort.evidence import Evidence
from phenokit.core.output import StrPath
from phenokit.dictionary import Phenotype
from phenokit.evaluation import as_probabilities, load_labels
from phenokit.evaluation.curves import calibration_points, operating_points
from phenokit.evaluation.labels import Labels
from phenokit.evaluation.metrics import DRAWS, METRICS, measure, summarise
from phenokit.evaluation.probabilities import Thresholds, threshold_of
from phenokit.evaluation.sample import ReviewedCharts
from phenokit.evaluation.tables import Models, by_model, labelled_samples
from phenokit.features.names import with_name
from phenokit.features.table import FeatureTable
from phenokit.models.foreign import all_models, model_of
from phenokit.models.protocol import OK, Reportable, Reported
from phenokit.report import html, shapes
from phenokit.report.cloud import WORDS, cloud, words
from phenokit.report.methods import methods, setting_rows, version_of
from phenokit.report.names import Names

_MOST_OPEN = 12  # with more phenotypes than this, the page shows one at a time
_COEFFICIENTS = 12
_MOST_CHECKS = 100  # rows, so that the report of a phenome stays small enough to send


def write_report(
    path: StrPath,
    probabilities: Models,
    *,
    features: FeatureTable | None = None,
    model: Reported = None,
    labels: Labels | None = None,
    settings: Mapping[str, Any] | None = None,
    threshold: Thresholds = 0.5,
    title: str = "Phenotyping report",
    note: str | None = None,
    checks: pd.DataFrame | None = None,
) -> None:
    """Write a self-contained HTML report that can be passed around.

    Parameters
    ----------
    probabilities : DataFrame, or a mapping from model names to DataFrames
        The first model is the one described. The others' accuracy is set beside it.
    features : FeatureTable, optional
        Gives the input accounting and the features' names.
    model : fitted model, or a mapping from phenotypes to fitted models, optional
        Gives each phenotype's status, and its feature cloud or coefficients.
    labels : DataFrame or path, optional
        Anything that ``load_labels`` takes.
    settings : mapping, optional
        Listed under the methods, without folders, queries, connection strings and patient ids.
    threshold : float, or a mapping from phenotypes to floats
    title, note : str
        The heading, and a line under it.
    checks : DataFrame, optional
        A study's ``checks``. By default they are worked out from `features` and the model's definitions.

    Examples
    --------
    >>> import pathlib, tempfile, pandas as pd
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "report.html"
    >>> write_report(path, pd.DataFrame({"asthma": [0.1, 0.2, 0.9]}))
    >>> "40.0%" in path.read_text(encoding="utf-8")
    True
    """
    tables = by_model(probabilities)
    main = as_probabilities(next(iter(tables.values())))
    known = None if labels is None else load_labels(labels)
    samples = {} if known is None else labelled_samples(tables, known)
    names, models = Names(features), all_models(model)
    defined = {phenotype.name: phenotype for one in models for phenotype in one.definitions()}
    kinds = {one.traits.name: one for one in models}
    if checks is None:
        checks = _checks(main, features, list(defined.values()), model, threshold)
    cards = []
    for phenotype, column in main.items():
        own, probability = model_of(model, phenotype), column.to_numpy()
        counts = shapes.histogram(probability)
        card: dict[str, Any] = {"name": phenotype, "description": names.of_phenotype(phenotype), "fitted": counts.any()}
        cards.append(card)
        card["status"] = _status(own, phenotype, card["fitted"])
        if not card["fitted"]:
            continue
        cut = threshold_of(threshold, phenotype)
        card |= _distribution(probability, counts, cut) | _features(own, phenotype, features, names)
        if definition := defined.get(phenotype):
            surrogates = {
                "Codes": list(map(with_name, definition.icd)),
                "Concepts": list(map(names.label, definition.nlp)),
            }
            card |= {"surrogates": surrogates, "sex": definition.sex}
        measured = {
            name: by_phenotype[phenotype] for name, by_phenotype in samples.items() if phenotype in by_phenotype
        }
        card["accuracy"] = _accuracy(measured, cut) if next(iter(tables)) in measured else None

    used = _scored(known, main) if known is not None and any(card.get("accuracy") for card in cards) else None
    paragraph, references = methods(len(main), features, list(kinds.values()), _stated_threshold(cards), used)
    powers = 10 ** np.arange(len(str(len(main))))
    page = html.render(
        "report.html",
        title=title,
        note=note,
        cards=cards,
        checks=_check_rows(checks, cards),
        most_checks=_MOST_CHECKS,
        version=version_of(features),
        many=len(cards) > _MOST_OPEN,
        patients=len(main),
        labels=0 if used is None else len(used),
        features=features,
        model_names=list(kinds),
        metrics=METRICS,
        shapes=shapes,
        count_ticks=list(zip(powers.tolist(), shapes.up(shapes.log_share(powers, len(main))).tolist(), strict=True)),
        top_prevalence=max((card.get("prevalence", 0) for card in cards), default=0) or 1,
        paragraph=paragraph,
        references=references,
        settings=list(setting_rows(settings or {}, main.index)),
    )
    html.save(page, path)


def _status(model: Reportable, phenotype: str, has_probabilities: bool) -> str:
    status = model.status_of(phenotype)
    return "no probabilities" if status == OK and not has_probabilities else status


def _checks(
    main: pd.DataFrame, features: FeatureTable | None, defined: list[Phenotype], model: Reported, threshold: Thresholds
) -> pd.DataFrame | None:
    if features is None or not defined or not main.index.isin(features.patients.index).all():
        return None
    return check_fits(main, Evidence(features, defined), model, threshold)


def _check_rows(checks: pd.DataFrame | None, cards: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Give each card its doubts, and return the checks with their cards' numbers, the doubtful ones first."""
    numbers, rows = {card["name"]: number for number, card in enumerate(cards)}, []
    for row in [] if checks is None else by_urgency(checks).to_dict("records"):
        if (number := numbers.get(row["phenotype"])) is not None:
            cards[number]["doubts"] = row["doubts"]
            rows.append(row | {"number": number, "name": row["phenotype"], "description": cards[number]["description"]})
    return rows


def _stated_threshold(cards: list[dict[str, Any]]) -> str:
    cuts = {card["threshold"] for card in cards if card["fitted"]}
    return f"{cuts.pop()}" if len(cuts) == 1 else "the threshold shown for the phenotype"


def _scored(labels: pd.DataFrame, probabilities: pd.DataFrame) -> pd.DataFrame:
    rows = probabilities.index.get_indexer(labels["patient_id"])
    columns = probabilities.columns.get_indexer(labels["phenotype"])
    return labels[(rows >= 0) & (columns >= 0) & probabilities.notna().to_numpy()[rows, columns]]


def _distribution(probability: np.ndarray, counts: np.ndarray, threshold: float) -> dict[str, Any]:
    above = (np.arange(shapes.BINS) + 0.5) / shapes.BINS >= threshold
    return {
        "threshold": threshold,
        "scored": int(counts.sum()),
        "prevalence": float(np.nansum(probability) / counts.sum()),
        "called": int((probability >= threshold).sum()),
        "bars": [shapes.bars(counts, len(probability), side) for side in (~above, above)],
    }


def _features(model: Reportable, phenotype: str, features: FeatureTable | None, names: Names) -> dict[str, Any]:
    weights = names.without_rare(model.feature_weights(phenotype, WORDS, features))
    if model.traits.weights == "associations":
        return {"cloud": cloud(weights, names), "coefficients": []}
    return {"cloud": [], "coefficients": words(weights.head(_COEFFICIENTS), names)}


def _accuracy(samples: dict[str, ReviewedCharts], threshold: float) -> dict[str, Any]:
    sample = next(iter(samples.values()))
    points = operating_points(sample)
    tables = {name: summarise(*measure(one, threshold, None, DRAWS, 0), 0.95) for name, one in samples.items()}
    rows = {name: table.to_dict("index") for name, table in tables.items()}
    return {
        "labelled": len(sample.case),
        "cases": int(sample.case.sum()),
        "models": rows,
        "main": next(iter(rows.values())),
        "roc": shapes.line(*shapes.roc(points)),
        "precision_recall": shapes.line(*shapes.precision_recall(points)),
        "calibration": calibration_points(sample).to_dict("records"),
    }
