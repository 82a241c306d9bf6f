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
from phenokit.notes.reader import Reading
from phenokit.notes.settings import Settings

_SETTINGS = "settings.json"
_EXTENSIONS = {"mention": None, "cues": None, **{f"is_{flag}": False for flag in FLAGS}}


class Component:
    """Add mentions to ``doc.ents``, and flag them and the entities that were there.

    Each entity also gets ``_.mention``, a dict of the columns of the mentions table (``section`` is named
    ``section_category``), and ``_.cues``, the start and end character of the cue behind each flag that is set.
    A document that has no sentences gets those in which flags are decided.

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
        for name, default in _EXTENSIONS.items():
            if not Span.has_extension(name):
                Span.set_extension(name, default=default)
        texts = pa.array([doc.text], pa.large_string())
        placed = [(0, entity.start_char, entity.end_char, entity.label_) for entity in doc.ents]
        reading = self.engine.read(texts, placed)
        if reading is not None:
            _add_mentions(doc, reading)
        if not doc.has_annotation("SENT_START"):
            _mark_sentences(doc, self.engine.sentence_starts(texts) if reading is None else reading.sentence_starts)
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


def _add_mentions(doc: Doc, reading: Reading) -> None:
    given = list(doc.ents)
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
        _set_extensions(entity, mention, reading.cue_start[row].tolist(), reading.cue_end[row].tolist())
    doc.set_ents(added, default="unmodified")


def _set_extensions(entity: Span, mention: dict[str, Any], cue_starts: list[int], cue_ends: list[int]) -> None:
    extensions = entity._
    for flag in FLAGS:
        extensions.set(f"is_{flag}", mention[flag])
    cues = zip(FLAGS, cue_starts, cue_ends, strict=True)
    extensions.set("cues", {flag: (start, end) for flag, start, end in cues if mention[flag]})
    # medspaCy takes any saved dict with the key "section" for one of its own objects.
    mention["section_category"] = mention.pop("section")
    extensions.set("mention", mention)


def _mark_sentences(doc: Doc, sentence_starts: np.ndarray) -> None:
    """Start a sentence at each token that holds one of these characters. White space goes with the first."""
    starts = np.full(len(doc), -1, np.int64)
    starts[np.searchsorted(doc.to_array("IDX").astype(np.int64), sentence_starts[1:], "right") - 1] = 1
    starts[0] = 1
    doc.from_array(["SENT_START"], starts.view(np.uint64))  # type: ignore[arg-type]
