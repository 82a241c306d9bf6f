"""Registering phenokit with spaCy. spaCy imports this module for every pipeline, so the rest loads only on use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import spacy
from spacy.language import Language

from phenokit.core.errors import InputError
from phenokit.notes.language import Tokenizer, blank

if TYPE_CHECKING:
    from phenokit.notes.component import Component
    from phenokit.notes.engine import Engine

# spaCy's own limit of a million characters guards its parser's memory, and phenokit's need is far smaller.
_LONGEST_TEXT = 50_000_000
_TOKENIZER = "phenokit.Tokenizer.v1"


@Language.factory(
    "phenokit",
    default_config={
        "dictionary": None,
        "rules": [],
        "spelling": True,
        "abbreviations": False,
        "loose": True,
        "nested": False,
    },
    assigns=["doc.ents"],
)
def make_component(
    nlp: Language,
    name: str,
    dictionary: str | None,
    rules: list[Any] | str,
    spelling: bool,
    abbreviations: bool,
    loose: bool,
    nested: bool,
) -> "Component":
    """Make the component for ``nlp.add_pipe("phenokit")``. Without a dictionary it only flags existing entities.

    Examples
    --------
    >>> import spacy
    >>> nlp = spacy.blank("en")
    >>> nlp.add_pipe("entity_ruler").add_patterns([{"label": "PROBLEM", "pattern": "fever"}])
    >>> _ = nlp.add_pipe("phenokit")
    >>> [(ent.text, ent._.is_negated) for ent in nlp("He denies fever.").ents]
    [('fever', True)]
    """
    from phenokit.dictionary import Dictionary
    from phenokit.notes.component import Component
    from phenokit.notes.engine import Engine
    from phenokit.notes.rules import read_rule_files
    from phenokit.notes.settings import Settings

    try:
        terms = Dictionary.empty() if dictionary is None else Dictionary.load(dictionary)
        return Component(Engine(Settings(terms, read_rule_files(rules), spelling, abbreviations, loose, nested)))
    except InputError as error:
        # spacy.load comes here before it loads the saved settings, and the files that the config names may be gone.
        return Component(error)


@spacy.registry.tokenizers(_TOKENIZER)
def make_tokenizer() -> Callable[[Language], Tokenizer]:
    """Let a pipeline's config name phenokit's tokenizer."""
    return lambda nlp: Tokenizer(nlp.vocab)


def make_language(engine: "Engine") -> Language:
    """Return an English pipeline of phenokit's tokenizer and a component that reads with `engine`."""
    nlp = blank(config={"nlp": {"tokenizer": {"@tokenizers": _TOKENIZER}}})
    nlp.max_length = _LONGEST_TEXT
    cast("Component", nlp.add_pipe("phenokit")).engine = engine
    return nlp


def is_unchanged(nlp: Language, engine: "Engine") -> bool:
    """Tell whether a pipeline is still as `make_language` made it."""
    engines = [getattr(component, "engine", None) for _, component in nlp.pipeline]
    return engines == [engine] and type(nlp.tokenizer) is Tokenizer
