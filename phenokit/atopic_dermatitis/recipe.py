"""The recipe that turns a site's raw tables into the paper's features."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from importlib.resources import files
from typing import Any, Self

import pandas as pd

from phenokit.atopic_dermatitis.charts import Charts, gather
from phenokit.atopic_dermatitis.coded import coded_features, demographic_features
from phenokit.atopic_dermatitis.definitions import DEFINITIONS, FeatureDefinitions
from phenokit.atopic_dermatitis.narrative import counted_mentions, narrative_features
from phenokit.atopic_dermatitis.selection import LEFT_OUT, as_date, has_word, of_types
from phenokit.atopic_dermatitis.support import Support, criteria_support
from phenokit.core.errors import InputError
from phenokit.core.formats import Format, State
from phenokit.dictionary import Dictionary
from phenokit.io import RecordsLike, TableLike
from phenokit.io.mentions import MentionsLike
from phenokit.jobs import annotate
from phenokit.models.store import Stored
from phenokit.notes.annotator import Annotator
from phenokit.notes.settings import Settings

PHENOTYPE = "atopic_dermatitis"


def _add_definitions_and_rules(state: State) -> State:
    """Version 1 relied on the feature definitions and the ConText rules that came with 0.1.0, and had no measures."""
    dictionary = state["dictionary"] | {"measures": Dictionary.empty().measures}
    definitions = json.loads(files("phenokit.atopic_dermatitis").joinpath("definitions_of_0.1.0.json").read_bytes())
    # What a pipeline of 0.1.0 saved. `Settings` brings that up to date, with that release's rules.
    annotation = json.dumps({"format": 1, "rules": [], "spelling": state["spelling"], "abbreviations": False})
    return state | {
        "dictionary": dictionary,
        "definitions": FeatureDefinitions(**definitions),
        "annotation": annotation,
    }


@dataclass(eq=False)
class Recipe(Stored):
    """Which patients, notes and features to use. It is saved with a model, with its dictionary, definitions and rules.

    Parameters
    ----------
    dictionary
        Anything that `Dictionary.load` takes. It must have the bundled dictionary's groups and code sets, so to add
        local terms or codes give ``["atopic_dermatitis", "local_folder"]``.
    entry
        Code sets. If any are named, only patients with such a code and a note are in the cohort.
    note_types, left_out_note_types
        A note counts unless a word of its type begins with one of `left_out_note_types`. If `note_types` names any,
        a word must also begin with one of those.
    demographics
        Include age, sex and race.
    reference_date
        The day on which age is taken. By default it is that of the last code in the training data.
    spelling, body_site, time
        Count misspelt terms; count a rash on a site towards that site's criterion; add course and age of onset.
    note_source
        Split each narrative feature into notes of `specialties`, matched like note types, and all others.

    Examples
    --------
    >>> text = "Lichenified plaques in both antecubital fossae. No itching."
    >>> notes = pd.DataFrame({"patient_id": ["a"], "note_id": ["1"], "date": ["2015-03-01"], "text": [text]})
    >>> features = Recipe().features(notes=notes).loc["a"]
    >>> features[features > 0].round(2).to_dict()  # doctest: +NORMALIZE_WHITESPACE
    {'NLP rash or eczematous lesions (patient, positive)': 0.69, 'NLP flexural dermatitis (patient, positive)': 0.69,
     'NLP pruritus (patient, negative)': 0.69}
    """

    format = Format("phenokit.atopic_recipe", migrations=(_add_definitions_and_rules,))

    dictionary: Dictionary | TableLike | Sequence[TableLike] | dict[str, pd.DataFrame] = PHENOTYPE
    entry: Sequence[str] = ()
    note_types: Sequence[str] = ()
    left_out_note_types: Sequence[str] = LEFT_OUT
    demographics: bool = True
    reference_date: date | str | None = None
    spelling: bool = True
    body_site: bool = True
    time: bool = True
    note_source: bool = False
    specialties: Sequence[str] = ("derm", "allerg")

    def __post_init__(self) -> None:
        for name in ("entry", "note_types", "left_out_note_types", "specialties"):
            value = getattr(self, name)
            words = (value,) if isinstance(value, str) else value
            if not isinstance(words, list | tuple) or not all(isinstance(word, str) and word.strip() for word in words):
                raise InputError(f"{name} is {value!r}. Give a list of names.")
            setattr(self, name, tuple(word.strip() for word in words))
        for name in ("demographics", "spelling", "body_site", "time", "note_source"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} is {getattr(self, name)!r}. Give true or false.")
        if day := as_date("reference_date", self.reference_date):
            self.reference_date = day.isoformat()

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "dictionary":
            vars(self).pop("terms", None)
        if name in ("dictionary", "spelling"):
            vars(self).pop("_annotator", None)

    @cached_property
    def terms(self) -> Dictionary:
        """The dictionary, loaded."""
        return Dictionary(**self.dictionary) if isinstance(self.dictionary, dict) else Dictionary.load(self.dictionary)

    @cached_property
    def definitions(self) -> FeatureDefinitions:
        """Which codes and mentions make each feature: this release's definitions, or those that were saved."""
        return DEFINITIONS

    @cached_property
    def annotation(self) -> Settings:
        """How notes are read, apart from the dictionary: with this release's rules, or with those that were saved."""
        return Settings(Dictionary.empty())

    @property
    def has_current_rules(self) -> bool:
        """Whether mentions that this release annotated are those that the recipe would find itself."""
        return replace(self.annotation, spelling=True) == Settings(self.annotation.dictionary)

    @cached_property
    def _annotator(self) -> Annotator:
        annotator = Annotator.__new__(Annotator)  # from its settings, as when it is unpickled in a worker
        annotator.__setstate__(replace(self.annotation, dictionary=self.terms, spelling=self.spelling))
        return annotator

    def fixed_for(self, charts: Charts) -> Self:
        """Return a copy that depends on no file and no later data: ages are taken on the day that `charts` give."""
        fixed = replace(self, dictionary=self.terms, reference_date=self.age_date(charts))
        vars(fixed).update(definitions=self.definitions, annotation=self.annotation)
        return fixed

    def features(
        self,
        *,
        notes: RecordsLike | None = None,
        mentions: MentionsLike | None = None,
        codes: RecordsLike | None = None,
        patients: RecordsLike | None = None,
    ) -> pd.DataFrame:
        """Return the cohort's features, by patient id: those of the tables that are given.

        `mentions` is a table or a folder, as for `build_features`. With it, notes are not annotated
        again. An age, sex or race that is not known is NaN.
        """
        return self.describe(self.gather({"notes": notes, "mentions": mentions, "codes": codes, "patients": patients}))

    def support(
        self,
        *,
        notes: RecordsLike | None = None,
        mentions: MentionsLike | None = None,
        codes: RecordsLike | None = None,
        patients: RecordsLike | None = None,
    ) -> Support:
        """Return the criteria that each patient's notes support, with the evidence.

        Birth dates in `patients` let a rash on a child's face or extensors count as the typical distribution.

        Examples
        --------
        >>> text = "Eczema since infancy. Her mother has asthma."
        >>> notes = pd.DataFrame({"patient_id": ["a"], "note_id": ["1"], "date": ["2015-03-01"], "text": [text]})
        >>> Recipe().support(notes=notes).evidence[["criterion", "text"]].values.tolist()
        [['atopy_history', 'asthma'], ['early_onset', 'Eczema'], ['onset_before_2', 'Eczema']]
        """
        if notes is None and mentions is None:
            raise InputError("Give notes or mentions.")
        tables = {"notes": notes, "mentions": mentions, "codes": codes, "patients": patients}
        return criteria_support(self.gather(tables), self.terms)

    def gather(self, tables: dict[str, Any], **narrowing: Any) -> Charts:
        """Read `tables` for this recipe's cohort. `narrowing` is as in `phenokit.atopic_dermatitis.charts.gather`."""
        note_test = of_types(self.note_types, self.left_out_note_types)
        return gather(
            tables,
            self.terms,
            annotate=lambda notes: annotate(self._annotator, notes),
            spelling=self.spelling,
            entry=self.entry,
            note_test=note_test,
            **narrowing,
        )

    def describe(self, charts: Charts) -> pd.DataFrame:
        """Return the features of gathered `charts`."""
        counted = [coded_features(charts.table, self.terms, self.definitions)] if "codes" in charts.given else []
        if "notes" in charts.given:
            if self.note_source and not any(has_word(b["specialty"], [""]).true_count for b in charts.mentions()):
                raise InputError("note_source needs each note's specialty. Add that column, or turn note_source off.")
            counted.append(narrative_features(charts.mentions(), self.terms, self.definitions, **self._narrative))
        blocks = [block.reindex(charts.cohort, fill_value=0.0) for block in counted]
        if self.demographics and "patients" in charts.given:
            people = charts.table.patients.reindex(charts.cohort)
            blocks.append(demographic_features(people, self.age_date(charts), self.definitions))
        return pd.concat(blocks, axis=1)

    def counted(self, charts: Charts) -> dict[str, list[tuple[str, int, str]]]:
        """Return the note id, start and concept of the mentions behind each narrative feature of gathered `charts`."""
        return counted_mentions(charts.mentions(), self.terms, self.definitions, **self._narrative)

    @property
    def _narrative(self) -> dict[str, Any]:
        specialties = self.specialties if self.note_source else ()
        return {"body_site": self.body_site, "time": self.time, "specialties": specialties}

    def age_date(self, charts: Charts) -> date:
        """Return the day on which ages are taken."""
        if self.reference_date:
            return date.fromisoformat(str(self.reference_date))
        last = pd.to_datetime(charts.table.patients.reindex(columns=["last_date"])["last_date"]).max()
        return date.today() if pd.isna(last) else last.date()

    def _state(self) -> dict[str, Any]:
        # The tables themselves, since another site has neither this path nor perhaps this version of the dictionary.
        tables = {table.name: getattr(self.terms, table.name) for table in fields(Dictionary)}
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        annotation = replace(self.annotation, spelling=self.spelling).to_bytes().decode()
        return settings | {"dictionary": tables, "definitions": self.definitions, "annotation": annotation}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        recipe = cls(**{setting.name: state[setting.name] for setting in fields(cls)})
        annotation = Settings.from_bytes(state["annotation"].encode(), "This AtopicClassifier")
        vars(recipe).update(definitions=state["definitions"], annotation=annotation)
        return recipe
