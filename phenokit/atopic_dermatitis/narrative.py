"""Narrative features: mentions counted by criterion group, subject, history and polarity."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from phenokit.atopic_dermatitis.findings import ATOPY, DERMATITIS, EARLY_ONSET_AGE, ECZEMA, USED, Findings
from phenokit.dictionary import Dictionary

# Only these topics are told apart by subject and history. A relative's other findings are dropped.
_WITH_HISTORY: dict[str, tuple[str, ...]] = {"AD/eczema": ECZEMA, "atopic disease": ATOPY}
_COUNTED = {
    "pruritus": ("ad_pruritus", "ad_sweat_itch"),
    "rash or eczematous lesions": ("ad_dermatitis", "ad_morphology", "ad_chronic_dermatitis"),
    "flexural dermatitis": ("ad_flexural_dermatitis",),
    "facial or extensor dermatitis": ("ad_facial_extensor_dermatitis",),
    "hand or foot dermatitis": ("ad_hand_foot_dermatitis",),
    "nipple eczema": ("ad_nipple_eczema",),
    "xerosis": ("ad_xerosis",),
    "ichthyosis": ("ad_ichthyosis",),
    "skin infections": ("ad_skin_infection",),
    "cheilitis": ("ad_cheilitis",),
    "conjunctivitis": ("ad_conjunctivitis",),
    "eyelid or neck folds or orbital darkening": ("ad_dennie_morgan_fold", "ad_orbital_darkening", "ad_neck_folds"),
    "keratoconus or cataract": ("ad_keratoconus", "ad_cataract"),
    "facial erythema": ("ad_facial_erythema",),
    "pityriasis alba": ("ad_pityriasis_alba",),
    "perifollicular accentuation": ("ad_perifollicular_accentuation",),
    "white dermatographism": ("ad_white_dermographism",),
    "food intolerance": ("ad_food_intolerance",),
    "environmental or emotional factors": ("ad_triggers", "ad_wool_intolerance", "ad_sweat_itch", "ad_emotional"),
    "contact dermatitis": ("ad_contact_dermatitis",),
    "other look-alike diagnoses": ("ad_psoriasis", "ad_seborrheic_dermatitis", "ad_other_eczema", "ad_look_alike"),
}
_BINARY = {
    "medications": (
        "ad_topical_corticosteroid",
        "ad_calcineurin_inhibitor",
        "ad_emollient",
        "ad_antihistamine",
        "ad_oral_corticosteroid",
        "ad_phototherapy",
        "ad_systemic_immunomodulator",
        "ad_doxepin",
    ),
    "targeted therapies": ("ad_targeted_therapy",),
    "laboratory tests": ("ad_allergy_test", "ad_skin_test_reactivity", "ad_raised_ige"),
}
_SITES = {
    "flexural dermatitis": ("flexural",),
    "facial or extensor dermatitis": ("face", "eyelid", "extensor"),
    "hand or foot dermatitis": ("hand", "foot"),
    "nipple eczema": ("nipple",),
    "cheilitis": ("lip",),
}

Marks = Iterator[tuple[str, np.ndarray]]


def _topics(found: Findings, body_site: bool) -> dict[str, np.ndarray]:
    topics = {name: found.of(*groups) for name, groups in _COUNTED.items()}
    if body_site:
        for name, sites in _SITES.items():
            topics[name] |= found.dermatitis_at(*sites)
        topics["facial erythema"] |= found.red_face()
    return topics


def _times(found: Findings) -> Marks:
    for course in ("chronic", "relapsing", "seasonal"):
        yield f"{course} course", found.dermatitis_with(course)
    yield "onset before age 2", found.dermatitis & (found.onset_age < 2)
    yield f"onset by age {EARLY_ONSET_AGE}", found.dermatitis & (found.onset_age <= EARLY_ONSET_AGE)
    yield "onset in adulthood", found.dermatitis & (found.onset_age >= 18)


def _marks(found: Findings, body_site: bool, time: bool) -> Marks:
    """Yield each feature's name, without its closing bracket, and the mentions that count towards it."""
    real, negated, family = ~found.flagged("hypothetical"), found.flagged("negated"), found.flagged("family")
    past, topics = found.flagged("historical"), _topics(found, body_site)
    subjects = {"patient": ~family & ~past, "patient history": ~family & past, "family history": family}
    for polarity, said in (("positive", real & ~negated), ("negative", real & negated)):
        for name, groups in _WITH_HISTORY.items():
            for subject, whose in subjects.items():
                yield f"NLP {name} ({subject}, {polarity}", found.of(*groups) & whose & said
        for name, topic in topics.items():
            yield f"NLP {name} (patient, {polarity}", topic & ~family & said
        for name, groups in _BINARY.items():
            yield f"NLP {name} ({polarity}", found.of(*groups) & ~family & said
    for name, timed in _times(found) if time else ():
        yield f"NLP {name} (patient, positive", timed & ~family & real & ~negated


def _by_source(found: Findings, body_site: bool, time: bool, specialties: Sequence[str]) -> Marks:
    specialist = found.where("specialty", specialties)
    sources = {", specialist)": specialist, ", other source)": ~specialist} if specialties else {")": True}
    for name, marked in _marks(found, body_site, time):
        yield from ((name + ending, marked & source) for ending, source in sources.items())


def counted_mentions(
    blocks: Iterable[pa.RecordBatch], dictionary: Dictionary, *, body_site: bool, time: bool, specialties: Sequence[str]
) -> dict[str, list[tuple[str, int, str]]]:
    """Return the note id, start and concept of the mentions behind each feature."""
    counted: dict[str, list[tuple[str, int, str]]] = {}
    for block in blocks:
        keys = list(zip(*(block[name].to_pylist() for name in ("note_id", "start", "concept")), strict=True))
        for name, marked in _by_source(Findings(block, dictionary), body_site, time, specialties):
            counted.setdefault(name, []).extend(keys[at] for at in np.flatnonzero(marked))
    return counted


def concepts_of(feature: str, dictionary: Dictionary) -> tuple[str, ...]:
    """Return the concepts that can count towards `feature`, if it is a narrative one."""
    if not feature.startswith("NLP "):
        return ()
    topic = feature.removeprefix("NLP ").partition(" (")[0]
    groups = (_WITH_HISTORY | _COUNTED | _BINARY).get(topic, DERMATITIS)
    return dictionary.members(*groups, *(DERMATITIS if topic in _SITES else ()))


def narrative_features(
    blocks: Iterable[pa.RecordBatch], dictionary: Dictionary, *, body_site: bool, time: bool, specialties: Sequence[str]
) -> pd.DataFrame:
    """Return the features of the patients who have mentions. With `specialties`, each is split by its notes' source."""

    def count(block: pa.RecordBatch) -> pd.DataFrame:
        patients = block["patient_id"].dictionary_encode()
        who = patients.indices.to_numpy()
        columns = {
            name: np.bincount(who[marked], minlength=len(patients.dictionary)).astype(np.int32)
            for name, marked in _by_source(Findings(block, dictionary), body_site, time, specialties)
        }
        return pd.DataFrame(columns, index=pd.Index(patients.dictionary.to_pylist(), dtype=object))

    empty = pa.RecordBatch.from_pylist([], schema=USED)
    counts = pd.concat([count(empty), *map(count, blocks)]).groupby(level=0).sum()
    binary = counts.columns.str.startswith(tuple(f"NLP {name} (" for name in _BINARY))
    values = counts.to_numpy(float)
    return pd.DataFrame(np.where(binary, values > 0, np.log1p(values)), counts.index, counts.columns)
