"""What an annotator is made from, and the form in which a saved pipeline keeps it."""

import json
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from phenokit.core.errors import InputError, PhenokitWarning
from phenokit.core.formats import Format, State
from phenokit.core.version import __version__
from phenokit.dictionary import Dictionary
from phenokit.dictionary.words import word_lists_fingerprint
from phenokit.notes.rules import RuleFile, bundled_rule_files, first_release_rule_files

_WORD_LISTS_OF_VERSION_1 = "5f40765d519a08dae7597c556aad1d78"


def _add_dictionary_and_base_rules(state: State) -> State:
    """Version 1 kept its dictionary, if it had one, in a folder, and relied on the rules bundled with 0.1.0.

    It matched terms only word for word.
    """
    folder = state["dictionary_folder"]
    dictionary = Dictionary.load(folder) if folder else Dictionary.empty()
    return {
        "phenokit": "0.1.0",
        "dictionary": dictionary.to_state(),
        "base_rules": first_release_rule_files(),
        "site_rules": [["rules", content] for content in state["rules"]],
        "spelling": state["spelling"],
        "abbreviations": state["abbreviations"],
        "loose": False,
        "nested": False,
        "word_lists": _WORD_LISTS_OF_VERSION_1,
    }


FORMAT = Format("phenokit.pipeline", migrations=(_add_dictionary_and_base_rules,))


@dataclass(frozen=True, repr=False)
class Settings:
    """All that mentions depend on, besides the notes, the release's code and its lists of real words.

    Attributes
    ----------
    dictionary, spelling, abbreviations, loose, nested
        As in `Annotator`.
    site_rules
        The user's changes to the base rules.
    base_rules
        The bundled rules of the release that made these settings. They are saved too, since releases change them.
    """

    dictionary: Dictionary
    site_rules: tuple[RuleFile, ...] = ()
    spelling: bool = True
    abbreviations: bool = False
    loose: bool = True
    nested: bool = False
    base_rules: tuple[RuleFile, ...] = field(default_factory=bundled_rule_files)

    def __post_init__(self) -> None:
        for name in ("spelling", "abbreviations", "loose", "nested"):
            value = getattr(self, name)
            if value not in (True, False):
                raise InputError(f"{name} is {value!r}. Give True or False.")
            object.__setattr__(self, name, bool(value))

    def to_bytes(self) -> bytes:
        """Return the settings as JSON that needs no other file."""
        state = {
            "id": FORMAT.id,
            "format": FORMAT.version,
            "phenokit": __version__,
            "spelling": self.spelling,
            "abbreviations": self.abbreviations,
            "loose": self.loose,
            "nested": self.nested,
            "word_lists": word_lists_fingerprint(),
            # A site's file goes by its name alone, because a pipeline is shared and a path tells of its maker's disk.
            "site_rules": [(Path(name).name, content) for name, content in self.site_rules],
            "base_rules": self.base_rules,
            "dictionary": self.dictionary.to_state(),
        }
        return json.dumps(state).encode()

    @classmethod
    def from_bytes(cls, data: bytes, source: str, dictionary_folder: Path | None = None) -> "Settings":
        """Return the settings that any release saved. `dictionary_folder` is where version 1 kept its dictionary."""
        try:
            saved = json.loads(data) | {"dictionary_folder": dictionary_folder}
            state = FORMAT.upgrade(saved, version=saved.get("format"), id=saved.get("id"), source=source)
            settings = cls(
                dictionary=Dictionary.from_state(state["dictionary"], source),
                site_rules=tuple((name, content) for name, content in state["site_rules"]),
                spelling=state["spelling"],
                abbreviations=state["abbreviations"],
                loose=state["loose"],
                nested=state["nested"],
                base_rules=tuple((name, content) for name, content in state["base_rules"]),
            )
            has_other_word_lists = state["word_lists"] != word_lists_fingerprint()
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(f"{source} is damaged. Copy it again, or save the pipeline again.") from None
        if settings.spelling and has_other_word_lists:
            warnings.warn(
                f"{source} was saved by phenokit {state['phenokit']}, which had other lists of real words. Some "
                "misspellings may be corrected differently; install that release to repeat its results exactly.",
                PhenokitWarning,
                stacklevel=2,
            )
        return settings
