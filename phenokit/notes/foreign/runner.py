"""A spaCy pipeline as something that a job can run: in batches, in other processes, and without leaking note text."""

import hashlib
import pickle
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import pyarrow as pa
import spacy
import srsly
from spacy.language import Language
from spacy.tokens.underscore import Underscore

from phenokit.core.errors import InputError
from phenokit.core.schema import MENTIONS
from phenokit.core.version import __version__
from phenokit.notes.foreign.digest import pipeline_digest
from phenokit.notes.foreign.entities import categories_of_flags, rows

# spaCy's default of 1,000 texts a batch takes gigabytes in a parser when the texts are whole notes.
_NOTES_PER_BATCH = 32
# A pipeline may change itself as it runs, as one with a cache or a counter does. That is not the user changing it, so
# the digest that a job left it with leads back to the digest that it started with.
_digest_before_running: WeakKeyDictionary[Language, dict[str, str]] = WeakKeyDictionary()
# Threads take turns, because they share the warning filters.
_turn = threading.RLock()


class PipelineRunner:
    """Runs `nlp` over notes, and reads mentions from its entities or from the span group `spans`.

    `digest` is given to a worker's copy, since a pipeline's objects do not come out of a pickle exactly as they were.
    """

    # Stock medspaCy reads this much in 20 seconds. Larger chunks would leave workers idle, and work unsaved.
    chunk_bytes = 1 << 19

    def __init__(self, nlp: Language, spans: str | None = None, digest: str | None = None) -> None:
        self.nlp, self._spans, self._digest = nlp, spans, digest

    def __reduce__(self) -> tuple[Any, ...]:
        for _, component in self.nlp.components:
            if hasattr(component, "rush"):  # PyRuSH keeps trees about its last note, which cannot be pickled
                component.rush.fastner.overlap_checkers.clear()
        # Extensions are declared on spaCy's classes, by code that a worker does not run. srsly's pickler takes
        # lambdas and the functions of a script or a notebook.
        try:
            pickled = srsly.pickle_dumps((self.nlp, Underscore.get_state()))
        except (pickle.PicklingError, TypeError, ValueError, NotImplementedError) as error:
            raise pickle.PicklingError(f"a part of the pipeline cannot be pickled ({type(error).__name__})") from None
        return _restore, (pickled, self._spans, self._pipeline_digest())

    @property
    def fingerprint(self) -> str:
        """A digest of the pipeline as it is now, and of the versions of phenokit and spaCy."""
        parts = [__version__, spacy.about.__version__, MENTIONS.names, self._spans, self._pipeline_digest()]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    @contextmanager
    def job(self) -> Iterator[None]:
        """Hold the fingerprint still while a job runs, after making sure that the pipeline runs at all."""
        held, self._digest = self._digest, self._pipeline_digest()
        try:
            self._try_out()
            yield
        finally:
            _digest_before_running[self.nlp] = {pipeline_digest(self.nlp): self._digest}
            self._digest = held

    def annotate_batch(self, notes: pa.RecordBatch) -> pa.Table:
        """Return the mentions in a batch of ``schema.NOTES`` as a table of ``schema.MENTIONS``."""
        texts, keys = notes["text"].fill_null("").to_pylist(), notes.drop_columns("text").to_pylist()
        categories = categories_of_flags(self.nlp)
        with _without_logs():
            docs = self.nlp.pipe(texts, batch_size=_NOTES_PER_BATCH)
            # Strict, because a pipeline whose error handler drops a note would shift the rest to other patients.
            found = [
                row | key
                for doc, text, key in zip(docs, texts, keys, strict=True)
                for row in rows(doc, text, self._spans, categories)
            ]
        return pa.Table.from_pylist(found, MENTIONS)

    def _pipeline_digest(self) -> str:
        if self._digest is not None:
            return self._digest
        digest = pipeline_digest(self.nlp)
        return _digest_before_running.get(self.nlp, {}).get(digest, digest)

    def _try_out(self) -> None:
        """Let a broken pipeline raise its own error, on a text that is no patient's."""
        with _without_logs():
            doc = self.nlp("No rash.")
        if self._spans is not None and self._spans not in doc.spans:
            raise InputError(f"The pipeline fills no span group {self._spans!r}. It fills {list(doc.spans)}.")


def _restore(pickled: bytes, spans: str | None, digest: str) -> PipelineRunner:
    with warnings.catch_warnings(action="ignore"):  # importing medspaCy would silence all warnings for good
        nlp, extensions = pickle.loads(pickled)
    for declared, sent in zip(Underscore.get_state(), extensions, strict=True):
        declared.update(sent | declared)
    return PipelineRunner(nlp, spans, digest)


@contextmanager
def _without_logs() -> Iterator[None]:
    """Keep note text off standard error: PyRuSH logs every token, and medspaCy's warnings quote entities."""
    if loguru := sys.modules.get("loguru"):
        for package in ("PyRuSH", "PyFastNER"):
            loguru.logger.disable(package)
    with _turn, warnings.catch_warnings(action="ignore"):
        yield
