"""Which codes and mentions make each feature. A saved model keeps the definitions that it was trained with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from phenokit.atopic_dermatitis.findings import ATOPY, DERMATITIS, EARLY_ONSET_AGE, ECZEMA
from phenokit.core.formats import Format
from phenokit.models.store import Stored


@dataclass(frozen=True)
class FeatureDefinitions(Stored):
    """The dictionary's code sets and groups behind each feature, by the feature's topic.

    Attributes
    ----------
    diagnoses, coded_binary
        The code sets that are counted, and those that a patient has or has not.
    white, no_race
        Patterns for a race that is white, and for one that is not known.
    with_history, counted, binary
        The groups of mentions that are counted by subject and history, that are counted, and that a patient has or not.
    sites
        The body sites on which `dermatitis` counts towards a topic.
    dermatitis, erythema
        The groups that a site, a course or an age of onset turns into a finding.
    courses, infant_age, early_onset_age, adult_age
        The courses that are features, and the ages in years that divide the onsets.
    """

    format = Format("phenokit.atopic_definitions")

    diagnoses: Mapping[str, str]
    coded_binary: Mapping[str, str]
    white: str
    no_race: str
    with_history: Mapping[str, Sequence[str]]
    counted: Mapping[str, Sequence[str]]
    binary: Mapping[str, Sequence[str]]
    sites: Mapping[str, Sequence[str]]
    dermatitis: Sequence[str]
    erythema: Sequence[str]
    courses: Sequence[str]
    infant_age: int
    early_onset_age: int
    adult_age: int


_DIAGNOSES = {
    "AD": "atopic_dermatitis",
    "contact dermatitis/eczema": "ad_contact_dermatitis_eczema",
    "asthma": "ad_asthma",
    "hay fever": "ad_hay_fever",
    "food allergy": "ad_food_allergy",
}
_CODED_BINARY = {"laboratory tests": "ad_labs", "medications": "ad_medications"}
# The numbers are the OMOP concept and the CDC code for white.
_WHITE = r"(?<!non-)(?<!non )\b(?:white|caucasian)\b|^(?:w|8527|2106-3)$"
_NO_RACE = r"unknown|declin|refus|unable|unavail|not (?:rep|rec|spec|avail|obt|disc|stated)|prefer"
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

DEFINITIONS = FeatureDefinitions(
    diagnoses=_DIAGNOSES,
    coded_binary=_CODED_BINARY,
    white=_WHITE,
    no_race=_NO_RACE,
    with_history=_WITH_HISTORY,
    counted=_COUNTED,
    binary=_BINARY,
    sites=_SITES,
    dermatitis=DERMATITIS,
    erythema=("ad_erythema",),
    courses=("chronic", "relapsing", "seasonal"),
    infant_age=2,
    early_onset_age=EARLY_ONSET_AGE,
    adult_age=18,
)
