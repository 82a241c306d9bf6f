"""Narrative features: mentions counted by criterion group, subject, history and polarity."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from phenokit.atopic_dermatitis.definitions import FeatureDefinitions
from phenokit.atopic_dermatitis.findings import USED, Findings
from phenokit.dictionary import Dictionary

Marks = Iterator[tuple[str, np.ndarray]]


def _topics(found: Findings, definitions: FeatureDefinitions, body_site: bool) -> dict[str, np.ndarray]:
    topics = {name: found.of(*groups) for name, groups in definitions.counted.items()}
    if body_site:
        for name, sites in definitions.sites.items():
            topics[name] |= found.dermatitis_at(*sites)
        topics["facial erythema"] |= found.red_face(definitions.erythema)
    return topics


def _times(found: Findings, definitions: FeatureDefinitions) -> Marks:
    for course in definitions.courses:
        yield f"{course} course", found.dermatitis_with(course)
    yield f"onset before age {definitions.infant_age}", found.dermatitis & (found.onset_age < definitions.infant_age)
    early = definitions.early_onset_age
    yield f"onset by age {early}", found.dermatitis & (found.onset_age <= early)
    yield "onset in adulthood", found.dermatitis & (found.onset_age >= definitions.adult_age)


def _marks(found: Findings, definitions: FeatureDefinitions, body_site: bool, time: bool) -> Marks:
    """Yield each feature's name, without its closing bracket, and the mentions that count towards it."""
    real, negated, family = ~found.flagged("hypothetical"), found.flagged("negated"), found.flagged("family")
    past, topics = found.flagged("historical"), _topics(found, definitions, body_site)
    subjects = {"patient": ~family & ~past, "patient history": ~family & past, "family history": family}
    for polarity, said in (("positive", real & ~negated), ("negative", real & negated)):
        for name, groups in definitions.with_history.items():
            for subject, whose in subjects.items():
                yield f"NLP {name} ({subject}, {polarity}", found.of(*groups) & whose & said
        for name, topic in topics.items():
            yield f"NLP {name} (patient, {polarity}", topic & ~family & said
        for name, groups in definitions.binary.items():
            yield f"NLP {name} ({polarity}", found.of(*groups) & ~family & said
    for name, timed in _times(found, definitions) if time else ():
        yield f"NLP {name} (patient, positive", timed & ~family & real & ~negated


def _by_source(
    found: Findings, definitions: FeatureDefinitions, body_site: bool, time: bool, specialties: Sequence[str]
) -> Marks:
    specialist = found.where("specialty", specialties)
    sources = {", specialist)": specialist, ", other source)": ~specialist} if specialties else {")": True}
    for name, marked in _marks(found, definitions, body_site, time):
        yield from ((name + ending, marked & source) for ending, source in sources.items())


def counted_mentions(
    blocks: Iterable[pa.RecordBatch],
    dictionary: Dictionary,
    definitions: FeatureDefinitions,
    *,
    body_site: bool,
    time: bool,
    specialties: Sequence[str],
) -> dict[str, list[tuple[str, int, str]]]:
    """Return the note id, start and concept of the mentions behind each feature."""
    counted: dict[str, list[tuple[str, int, str]]] = {}
    for block in blocks:
        keys = list(zip(*(block[name].to_pylist() for name in ("note_id", "start", "concept")), strict=True))
        for name, marked in _by_source(
            Findings(block, dictionary, definitions.dermatitis), definitions, body_site, time, specialties
        ):
            counted.setdefault(name, []).extend(keys[at] for at in np.flatnonzero(marked))
    return counted


def concepts_of(feature: str, dictionary: Dictionary, definitions: FeatureDefinitions) -> tuple[str, ...]:
    """Return the concepts that can count towards `feature`, if it is a narrative one."""
    if not feature.startswith("NLP "):
        return ()
    topic = feature.removeprefix("NLP ").partition(" (")[0]
    groups = {**definitions.with_history, **definitions.counted, **definitions.binary}.get(
        topic, definitions.dermatitis
    )
    return dictionary.members(*groups, *(definitions.dermatitis if topic in definitions.sites else ()))


def narrative_features(
    blocks: Iterable[pa.RecordBatch],
    dictionary: Dictionary,
    definitions: FeatureDefinitions,
    *,
    body_site: bool,
    time: bool,
    specialties: Sequence[str],
) -> pd.DataFrame:
    """Return the features of the patients who have mentions. With `specialties`, each is split by its notes' source."""

    def count(block: pa.RecordBatch) -> pd.DataFrame:
        patients = block["patient_id"].dictionary_encode()
        who = patients.indices.to_numpy()
        columns = {
            name: np.bincount(who[marked], minlength=len(patients.dictionary)).astype(np.int32)
            for name, marked in _by_source(
                Findings(block, dictionary, definitions.dermatitis), definitions, body_site, time, specialties
            )
        }
        return pd.DataFrame(columns, index=pd.Index(patients.dictionary.to_pylist(), dtype=object))

    empty = pa.RecordBatch.from_pylist([], schema=USED)
    counts = pd.concat([count(empty), *map(count, blocks)]).groupby(level=0).sum()
    binary = counts.columns.str.startswith(tuple(f"NLP {name} (" for name in definitions.binary))
    values = counts.to_numpy(float)
    return pd.DataFrame(np.where(binary, values > 0, np.log1p(values)), counts.index, counts.columns)
