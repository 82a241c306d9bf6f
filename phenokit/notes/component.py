"""The spaCy component: mentions as ``doc.ents``, and saving it with a pipeline."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from spacy.tokens import Doc, Span

from phenokit.core.errors import InputError
from phenokit.core.output import StrPath, atomic_file
from phenokit.core.schema import FLAGS
from phenokit.notes.engine import Engine
from phenokit.notes.match.kinds import WORD_FOR_WORD
from phenokit.notes.reader import Reading
from phenokit.notes.settings import Settings

SPANS = "phenokit"
_SETTINGS = "settings.json"


class Component:
    """Add mentions to ``doc.ents``, and flag them and the entities that were there.

    Each entity also gets ``_.mention``, a dict of the columns of the mentions table (``section`` is named
    ``section_category``), and ``_.cues``, the start and end character of the cue behind each flag that is set.
    medspaCy's ``_.modifiers``, ``_.section_category`` and ``doc._.context_graph`` are filled too. Sentences, sections
    and flags that the document already has are kept; if it has no sentences, it gets those in which flags are decided.
    Entities cannot overlap, so ``doc.spans["phenokit"]`` holds every mention, as in "breast and ovarian cancer".

    Parameters
    ----------
    engine : Engine or InputError
        Or why none could be made from the config. That is raised on use, unless saved settings are loaded first.
    """

    def __init__(self, engine: Engine | InputError) -> None:
        self._engine = engine

    @property
    def engine(self) -> Engine:
        """The settings and their reader."""
        if isinstance(self._engine, InputError):
            raise self._engine
        return self._engine

    @engine.setter
    def engine(self, engine: Engine) -> None:
        self._engine = engine

    def __call__(self, doc: Doc) -> Doc:
        from phenokit.notes import extensions  # it imports medspaCy, which takes seconds

        extensions.register()
        texts = pa.array([doc.text], pa.large_string())
        placed = [(0, entity.start_char, entity.end_char, entity.label_) for entity in doc.ents]
        has_sentences = doc.has_annotation("SENT_START")
        starts = np.array([sentence.start_char for sentence in doc.sents], np.int64) if has_sentences else None
        reading = self.engine.read(texts, placed, starts)
        outline = self.engine.outline(texts) if reading is None else reading.outline
        if not has_sentences:
            _mark_sentences(doc, np.zeros(0) if outline is None else outline.sentence_starts)
        if outline is not None:
            extensions.add_sections(doc, outline.stretches())
        mentions = [] if reading is None else _add_entities(doc, reading)
        extensions.add_mentions(doc, mentions)
        doc.spans[SPANS] = [span for span, _, _ in mentions]
        return doc

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Return the dictionary, all rules and the other settings."""
        return self.engine.settings.to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> "Component":
        """Load what `to_bytes` returned."""
        return self._restore(Settings.from_bytes(data, "The saved phenokit component"))

    def to_disk(self, path: StrPath, *, exclude: Iterable[str] = ()) -> None:
        """Write what `to_bytes` returns into a folder."""
        with atomic_file(Path(path, _SETTINGS)) as draft:
            draft.write_bytes(self.to_bytes())

    def from_disk(self, path: StrPath, *, exclude: Iterable[str] = ()) -> "Component":
        """Load what `to_disk` saved, in this release or an earlier one."""
        file, folder = Path(path, _SETTINGS), Path(path, "dictionary")
        if not file.is_file():
            raise InputError(f"{file} is missing. Copy the pipeline's whole folder.")
        return self._restore(Settings.from_bytes(file.read_bytes(), str(file), folder if folder.is_dir() else None))

    def _restore(self, settings: Settings) -> "Component":
        if isinstance(self._engine, Engine):
            self._engine.configure(settings)  # an annotator may share it
        else:
            self._engine = Engine(settings)
        return self


def _add_entities(doc: Doc, reading: Reading) -> list[tuple[Span, dict[str, Any], dict[str, tuple[int, int]]]]:
    """Add the matches to ``doc.ents``, and return every mention with its row and the place of each flag's cue."""
    given, described, matches = list(doc.ents), [], []
    for row, mention in enumerate(pa.table(reading.columns).to_pylist()):
        if reading.given[row] >= 0:
            span = given[reading.given[row]]
        else:
            concept = mention["concept"]
            span = doc.char_span(mention["start"], mention["end"], concept, concept, alignment_mode="expand")
            if span is None:
                continue
            matches.append((mention["match"] not in WORD_FOR_WORD, span))
        cues = zip(FLAGS, reading.cue_start[row].tolist(), reading.cue_end[row].tolist(), strict=True)
        described.append((span, mention, {flag: (start, end) for flag, start, end in cues if mention[flag]}))
    # A token belongs to one entity at most, and a word-for-word match has the first claim to it.
    added, taken = [], {token.i for entity in given for token in entity}
    for _, span in sorted(matches, key=lambda match: match[0]):
        if taken.isdisjoint(range(span.start, span.end)):
            taken.update(range(span.start, span.end))
            added.append(span)
    doc.set_ents(added, default="unmodified")
    return described


def _mark_sentences(doc: Doc, sentence_starts: np.ndarray) -> None:
    """Start a sentence at each token that holds one of these characters. White space goes with the first."""
    starts = np.full(len(doc), -1, np.int64)
    starts[np.searchsorted(doc.to_array("IDX").astype(np.int64), sentence_starts[1:], "right") - 1] = 1
    starts[0] = 1
    doc.from_array(["SENT_START"], starts.view(np.uint64))  # type: ignore[arg-type]
