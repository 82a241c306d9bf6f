"""The Annotator: from notes to mentions."""

import hashlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.schema import MENTIONS, NOTES
from phenokit.core.version import __version__
from phenokit.dictionary import Dictionary
from phenokit.notes.reader import Placed, Reader, Reading
from phenokit.notes.rules import Rules, RuleSource, read_changes

if TYPE_CHECKING:
    from spacy.language import Language

    from phenokit.jobs import Summary

# Notes are read about this many bytes at a time, which keeps the working arrays in the processor's cache.
_CHUNK_BYTES = 1 << 19
_NOTE_COLUMNS = [name for name in NOTES.names if name != "text"]


class Annotator:
    """Find a dictionary's concepts in notes, and tell whether each is asserted of the patient.

    Every mention is kept, with five flags (negated, family, historical, hypothetical, uncertain), the cues that set
    them, and its section.

    Parameters
    ----------
    dictionary : Dictionary, str, path or DataFrame
        The terms to find: a `Dictionary`, or anything that `Dictionary.load` takes.
    rules : path, dict or list of them, optional
        A site's changes to the bundled ConText and section rules, in medspaCy's JSON format.
    spelling : bool, default True
        Whether misspelled terms and cues are matched.
    abbreviations : bool, default False
        Whether to resolve abbreviations that a note defines for itself. Needs the ``scispacy`` extra.

    Examples
    --------
    >>> import pandas as pd
    >>> annotator = Annotator(pd.DataFrame({"concept": ["C0013595", "C0004096"], "term": ["eczema", "asthma"]}))
    >>> text = "Denies asthma. Excema in her mother."
    >>> notes = pd.DataFrame({"patient_id": ["1"], "note_id": ["a"], "date": ["2024-05-01"], "text": [text]})
    >>> annotator.annotate(notes)[["text", "concept", "negated", "family", "cue"]]
         text   concept  negated  family                    cue
    0  asthma  C0004096     True   False        negated: Denies
    1  Excema  C0013595    False    True  family: in her mother
    """

    def __init__(
        self,
        dictionary: Dictionary | str | os.PathLike[str] | pd.DataFrame,
        *,
        rules: RuleSource | Iterable[RuleSource] = (),
        spelling: bool = True,
        abbreviations: bool = False,
    ) -> None:
        self.dictionary = dictionary if isinstance(dictionary, Dictionary) else Dictionary.load(dictionary)
        self.spelling = spelling
        self.abbreviations = abbreviations
        self._changes = read_changes(rules)
        self._compile()

    def _compile(self) -> None:
        detector = None
        if self.abbreviations:
            from phenokit.notes.match.scispacy import Abbreviations

            detector = Abbreviations()
        self._rules = Rules.load(self._changes)
        self.reader = Reader(self.dictionary, self._rules, self.spelling, detector)
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("dictionary", "spelling", "abbreviations", "_changes")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._compile()

    @property
    def rules(self) -> list[Mapping[str, Any]]:
        """The site's changes to the rules: the content of each file."""
        return [content for _, content in self._changes]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the dictionary, rules, settings and version: of all that mentions depend on besides the notes."""
        speller = self.reader.lexicon.speller
        parts = [self.dictionary.fingerprint, self._rules.fingerprint, speller and speller.fingerprint]
        return hashlib.sha256(repr([__version__, *parts, self.abbreviations]).encode()).hexdigest()

    @cached_property
    def nlp(self) -> "Language":
        """The same logic as a spaCy pipeline.

        Mentions are ``doc.ents``, with medspaCy's ``is_negated``, ``is_family``, ``is_historical``,
        ``is_hypothetical`` and ``is_uncertain``. Entities already on a ``Doc`` are kept and get the same flags.
        """
        from phenokit.notes.pipeline import make_language

        return make_language(self)

    def annotate(self, notes: Any, workers: int | None = None, cluster: Any = None) -> pd.DataFrame:
        """Return the mentions in `notes`, one row each, in the order of the notes.

        Parameters
        ----------
        notes : Records or DataFrame
            What `read_notes` returns, or a table with ``patient_id``, ``note_id``, ``date`` and ``text``.
        workers : int, optional
            The number of processes. By default large input uses every core.
        cluster : str or dask.distributed.Client, optional
            A Dask scheduler to run on. Needs the ``dask`` extra.
        """
        from phenokit import jobs

        return jobs.annotate(self, notes, workers=workers, cluster=cluster).to_pandas(date_as_object=False)

    def annotate_to(self, notes: Any, out: str | os.PathLike[str], **options: Any) -> "Summary":
        """Write the mentions in `notes` to a folder of Parquet files, in flat memory; run again, it resumes.

        `options` are those of `phenokit.jobs.annotate_to`.
        """
        from phenokit import jobs

        return jobs.annotate_to(self, notes, out, **options)

    def annotate_batch(self, notes: pa.RecordBatch) -> pa.Table:
        """Return the mentions in a batch of ``schema.NOTES`` as a table of ``schema.MENTIONS``, on one core."""
        sizes = pc.binary_length(notes["text"]).fill_null(0).to_numpy()
        cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // _CHUNK_BYTES)) + 1
        batches = []
        for low, high in pairwise([0, *cuts.tolist(), len(notes)]):
            chunk = notes.slice(low, high - low)
            if high > low and (reading := self.read(chunk["text"])):
                columns = reading.columns | {name: chunk[name].take(reading.note) for name in _NOTE_COLUMNS}
                arrays = [_as_column(columns.get(field.name), field.type, len(reading.note)) for field in MENTIONS]
                batches.append(pa.record_batch(arrays, schema=MENTIONS))
        return pa.Table.from_batches(batches, MENTIONS)

    def read(self, texts: pa.Array, entities: Sequence[Placed] = ()) -> Reading | None:
        """Return the mentions in `texts` as arrays. Threads take turns, because they share what is remembered."""
        with self._lock:
            return self.reader.read(texts, entities)


def _as_column(values: pa.Array | np.ndarray | None, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if isinstance(values, np.ndarray):
        return pa.array(values, kind)
    return values if values.type == kind else values.cast(kind)
