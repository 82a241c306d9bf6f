"""What the report and an explanation ask of a fitted model, whatever its kind."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from phenokit.cohort import Evidence
from phenokit.dictionary import Phenotype
from phenokit.features.table import FeatureTable

OK = "ok"
_PREFIXES = {"concept": "NLP", "phecode": "ICD", "utilization": "HU"}
_SYSTEMS = {"ICD9CM": "ICD", "ICD10CM": "ICD", "RXNORM": "DRUG", "NDC": "DRUG", "LOINC": "LAB", "VALUE": "VALUE"}
_SYSTEMS |= dict.fromkeys(["CPT", "HCPCS", "ICD9PROC", "ICD10PCS"], "PROC")


def model_of(model: Any, phenotype: str) -> Any:
    """Return the model of one phenotype: `model` itself, or its entry in a mapping."""
    return model.get(phenotype) if isinstance(model, Mapping) else model


def distinct_models(model: Any) -> list[Any]:
    """Return one model of each class in use."""
    models = model.values() if isinstance(model, Mapping) else [model]
    return list({type(one): one for one in models if one is not None}.values())


def definitions(model: Any) -> dict[str, Phenotype]:
    """Return the phenotypes that `model` was fitted for, by name."""
    models = model.values() if isinstance(model, Mapping) else [model]
    distinct = {id(one): one for one in models}.values()
    return {phenotype.name: phenotype for one in distinct for phenotype in getattr(one, "phenotypes_", ())}


def is_label_free(model: Any) -> bool:
    """Tell whether a model's weights say what goes with a phenotype, as a cloud does, or are coefficients."""
    return hasattr(model, "prevalence_") and "Lasso" not in type(model).__name__


def status(model: Any, phenotype: str) -> str:
    """Return ``"ok"``, or why the phenotype could not be fitted."""
    return str(getattr(model, "status_", {}).get(phenotype, OK))


def feature_weights(model: Any, phenotype: str, n: int, features: FeatureTable | None) -> pd.Series:
    """Return the `n` weights of largest size by feature name, or none if the model has no weights."""
    if status(model, phenotype) == OK and hasattr(model, "top_features"):
        return model.top_features(phenotype, n)
    if not hasattr(model, "coef_"):
        return pd.Series([], dtype=float)
    values = np.ravel(model.coef_)
    if hasattr(model, "feature_names_in_"):
        names = model.feature_names_in_
    elif features is not None and features.shape[1] == len(values):
        names = features.features.index
    else:
        names = [f"column {number}" for number in range(len(values))]
    weights = pd.Series(values, names)
    return weights[weights != 0].sort_values(key=np.abs, ascending=False, kind="stable").head(n)


def contributions(model: Any, evidence: Evidence, phenotype: str, patient: str) -> pd.DataFrame | None:
    """Return each feature's ``count`` and ``contribution`` to a patient's log-odds, if the model can tell.

    A feature that picks its own mentions has their note id, start and concept as ``counted``.
    """
    forest = hasattr(model, "model_") and not hasattr(model.model_, "coef_")
    if forest or not hasattr(model, "explain"):
        return None
    if not hasattr(model, "recipe_"):
        return model.explain(evidence.features, phenotype, patient)
    # The atopic dermatitis classifier makes features of its own from the raw tables.
    people = evidence.features.patients.loc[[patient]].reindex(columns=["birth_date", "sex", "race"]).reset_index()
    tables = {"notes": evidence.notes, "codes": evidence.codes, "patients": people}
    same_terms = evidence.features.provenance.get("inputs", {}).get("dictionary") == model.recipe_.terms.fingerprint
    if evidence.mentions is not None and (same_terms or evidence.notes is None):
        tables["mentions"] = evidence.mentions.table({"patient_id": [patient]})
    charts = model.recipe_.gather(tables, only=pd.Index([patient]))
    parts, counted = model.explain(model.recipe_.describe(charts), phenotype, patient), model.recipe_.counted(charts)
    return parts.assign(
        count=[len(counted[name]) if name in counted else value for name, value in parts["count"].items()],
        counted=[counted.get(name) for name in parts.index],
    )


class Names:
    """Readable names and short type prefixes of feature columns."""

    def __init__(self, features: FeatureTable | None) -> None:
        table = pd.DataFrame(columns=["label", "kind"]) if features is None else features.features
        self._labels, self._kinds = table["label"].dropna().to_dict(), table["kind"].to_dict()

    def label(self, column: str) -> str:
        """Return a column's label, or its name if it has none."""
        return str(self._labels.get(column) or column)

    def prefix(self, column: str) -> str:
        """Return ``NLP``, ``ICD``, ``DRUG`` and so on, or nothing for a feature that is no column of the table."""
        kind = self._kinds.get(column, "")
        if kind in ("code", "value", ""):
            return _SYSTEMS.get(column.partition(":")[0], "CODE" if kind else "")
        return _PREFIXES.get(kind, "NLP")

    def of_phenotype(self, name: str) -> str:
        """Return a phecode's description, or nothing."""
        label = self.label(f"PHECODE:{name}")
        return "" if label == f"PHECODE:{name}" else label
