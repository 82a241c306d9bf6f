"""The Annotator as a spaCy component. spaCy imports this module to learn of it, so the rest loads only on use."""

import json
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import DummyTokenizer
from spacy.vocab import Vocab

from phenokit.core.errors import InputError

if TYPE_CHECKING:
    from phenokit.notes.annotator import Annotator
    from phenokit.notes.reader import Reading

_LONGEST_TEXT = 50_000_000
_TOKENIZER = "phenokit.Tokenizer.v1"
_FORMAT = 1


@Language.factory(
    "phenokit",
    default_config={"dictionary": None, "rules": [], "spelling": True, "abbreviations": False},
    assigns=["doc.ents"],
)
def make_component(
    nlp: Language, name: str, dictionary: str | None, rules: list[Any] | str, spelling: bool, abbreviations: bool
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
    from phenokit.notes.annotator import Annotator

    terms = Dictionary.from_sheets([{}]) if dictionary is None else dictionary
    return Component(Annotator(terms, rules=rules, spelling=spelling, abbreviations=abbreviations))


def blank(**options: Any) -> Language:
    """Return an empty English pipeline. spaCy then loads its plug-ins, and medspaCy's pySBD warns as it compiles."""
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return spacy.blank("en", **options)


def make_language(annotator: "Annotator") -> Language:
    """Return an English pipeline of phenokit's tokenizer and this annotator."""
    nlp = blank(config={"nlp": {"tokenizer": {"@tokenizers": _TOKENIZER}}})
    nlp.max_length = _LONGEST_TEXT
    cast(Component, nlp.add_pipe("phenokit")).annotator = annotator
    return nlp


@spacy.registry.tokenizers(_TOKENIZER)
def make_tokenizer() -> Callable[[Language], "Tokenizer"]:
    """Let a pipeline's config name phenokit's tokenizer."""
    return lambda nlp: Tokenizer(nlp.vocab)


class Tokenizer(DummyTokenizer):
    """Split text as bulk annotation does, so that every mention is made of whole tokens."""

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab

    def __call__(self, text: str) -> Doc:
        import pyarrow as pa

        from phenokit.notes.text.tokens import tokenize

        tokens = tokenize(pa.array([text], pa.large_string()))
        words, spaces, at = [], [], 0
        for start, end in zip(tokens.start.tolist(), tokens.end.tolist(), strict=True):
            if start > at:
                words.append(text[at:start])
                spaces.append(False)
            words.append(text[start:end])
            spaces.append(text[end : end + 1] == " ")
            at = end + spaces[-1]
        if at < len(text):
            words.append(text[at:])
            spaces.append(False)
        return Doc(self.vocab, words, spaces)


class Component:
    """Add mentions to ``doc.ents``, and flag them and the entities that were there.

    Each entity also gets ``_.mention``, a dict of the columns of the mentions table (``section`` is named
    ``section_category``), and ``_.cues``, the start and end character of the cue behind each flag that is set.
    """

    def __init__(self, annotator: "Annotator") -> None:
        self.annotator = annotator

    def to_disk(self, path: Path, exclude: Iterable[str] = ()) -> None:
        """Save the dictionary, rules and settings with the pipeline."""
        annotator = self.annotator
        path.mkdir(exist_ok=True)
        if len(annotator.dictionary.terms):
            annotator.dictionary.save(path / "dictionary")
        settings = {"rules": annotator.rules, "spelling": annotator.spelling, "abbreviations": annotator.abbreviations}
        (path / "settings.json").write_text(json.dumps({"format": _FORMAT, **settings}), encoding="utf-8")

    def from_disk(self, path: Path, exclude: Iterable[str] = ()) -> "Component":
        """Load what `to_disk` saved."""
        from phenokit.notes.annotator import Annotator

        settings = json.loads((path / "settings.json").read_bytes())
        if settings.pop("format") > _FORMAT:
            raise InputError(f"{path} was saved by a later version of phenokit. Upgrade phenokit to load it.")
        saved = path / "dictionary"
        self.annotator = Annotator(saved if saved.exists() else self.annotator.dictionary, **settings)
        return self

    def __call__(self, doc: Doc) -> Doc:
        import pyarrow as pa

        from phenokit.core.schema import FLAGS

        for name, default in {"mention": None, "cues": None, **{f"is_{flag}": False for flag in FLAGS}}.items():
            if not Span.has_extension(name):
                Span.set_extension(name, default=default)
        given = list(doc.ents)
        placed = [(0, entity.start_char, entity.end_char, entity.label_) for entity in given]
        reading = self.annotator.read(pa.array([doc.text], pa.large_string()), placed)
        if reading is None:
            return doc

        added, taken = [], {token.i for entity in given for token in entity}
        for row, mention in enumerate(pa.table(reading.columns).to_pylist()):
            if reading.given[row] >= 0:
                entity = given[reading.given[row]]
            else:
                # Another tokenizer may put a mention inside a longer token, which one entity alone can have.
                concept = mention["concept"]
                entity = doc.char_span(mention["start"], mention["end"], concept, concept, alignment_mode="expand")
                if entity is None or not taken.isdisjoint(range(entity.start, entity.end)):
                    continue
                taken.update(range(entity.start, entity.end))
                added.append(entity)
            extensions = entity._
            for flag in FLAGS:
                extensions.set(f"is_{flag}", mention[flag])
            cues = zip(FLAGS, reading.cue_start[row].tolist(), reading.cue_end[row].tolist(), strict=True)
            extensions.set("cues", {flag: (start, end) for flag, start, end in cues if mention[flag]})
            # medspaCy takes any saved dict with the key "section" for one of its own objects.
            mention["section_category"] = mention.pop("section")
            extensions.set("mention", mention)
        doc.set_ents(added, default="unmodified")
        _mark_sentences(doc, reading)
        return doc


def _mark_sentences(doc: Doc, reading: "Reading") -> None:
    """Give a document that has no sentences those in which its flags were decided."""
    import numpy as np

    if not doc.has_annotation("SENT_START"):
        starts = np.full(len(doc), -1, np.int64)
        starts[np.searchsorted(doc.to_array("IDX").astype(np.int64), reading.sentence_starts[1:], "right") - 1] = 1
        starts[0] = 1
        doc.from_array(["SENT_START"], starts.view(np.uint64))  # type: ignore[arg-type]
