"""Settings and the reader compiled from them, which always change together."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from phenokit.core.schema import MENTIONS
from phenokit.core.version import __version__
from phenokit.notes.outline import Outline
from phenokit.notes.reader import Placed, Reader, Reading
from phenokit.notes.rules import Rules
from phenokit.notes.settings import Settings
from phenokit.notes.target_rules import TargetRules, as_matches
from phenokit.notes.values import ValueReader


class Engine:
    """What an annotator and its spaCy component share, so that the two never disagree.

    Threads take turns, because they share the reader's caches. A copy or a pickle holds only the settings.
    """

    def __init__(self, settings: Settings) -> None:
        self._lock = threading.Lock()
        self.configure(settings)

    def __reduce__(self) -> tuple[type["Engine"], tuple[Settings]]:
        return Engine, (self.settings,)

    def configure(self, settings: Settings) -> None:
        """Compile other settings. If they are refused, the present ones stay in force."""
        detector = None
        if settings.abbreviations:
            from phenokit.notes.match.scispacy import Abbreviations

            detector = Abbreviations()
        rules = Rules.load([*settings.base_rules, *settings.site_rules])
        targets = TargetRules(settings.site_rules)
        dictionary = targets.added_to(settings.dictionary)
        measures = ValueReader(dictionary)
        reader = Reader(dictionary, rules, settings.spelling, detector, loose=settings.loose, nested=settings.nested)
        with self._lock:
            self.settings, self.reader, self._rules = settings, reader, rules
            self.dictionary, self._targets, self._measures = dictionary, targets, measures
            self._fingerprint: str | None = None

    def change(self, **fields: object) -> None:
        """Compile the settings with some of their fields replaced."""
        self.configure(replace(self.settings, **fields))  # type: ignore[arg-type]

    @property
    def fingerprint(self) -> str:
        """A digest of the settings, the word lists and the version."""
        with self._lock:
            if self._fingerprint is None:
                speller = self.reader.lexicon.speller
                parts = [
                    __version__,
                    self.settings.dictionary.fingerprint,
                    self._rules.fingerprint,
                    json.dumps([rule | {"source": ""} for rule in self._targets.rules], sort_keys=True),
                    speller and speller.fingerprint,
                    self.settings.abbreviations,
                    self.settings.loose,
                    self.settings.nested,
                    MENTIONS.names,  # so that no folder holds parts with different columns
                ]
                self._fingerprint = hashlib.sha256(repr(parts).encode()).hexdigest()
            return self._fingerprint

    def read(
        self, texts: pa.Array, entities: Sequence[Placed] = (), starts: np.ndarray | None = None
    ) -> Reading | None:
        """Return the mentions in `texts`, if there are any."""
        with self._lock:
            reading = self.reader.read(texts, entities, starts)
            if hits := self._targets.find(texts, entities, reading):
                placed = [(hit.note, hit.start, hit.end, hit.rule["category"]) for hit in hits]
                reading = self.reader.read(texts, [*entities, *placed], starts)
                reading = reading and as_matches(reading, hits, len(entities))
            if reading is not None and self._measures:
                reading.columns.update(self._measures.read(texts, reading.note, reading.columns))
            return reading

    def outline(self, texts: pa.Array) -> Outline | None:
        """Return the sentences and sections of `texts` that have no mention."""
        with self._lock:
            return self.reader.outline(texts)
