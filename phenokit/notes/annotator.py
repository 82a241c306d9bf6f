"""The Annotator: from notes to mentions."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.output import StrPath
from phenokit.core.schema import MENTIONS, NOTES
from phenokit.dictionary import Dictionary, DictionarySource
from phenokit.io import RecordsLike
from phenokit.notes.engine import Engine
from phenokit.notes.rules import RuleSource, read_rule_files
from phenokit.notes.settings import Settings

if TYPE_CHECKING:
    from spacy.language import Language

    from phenokit.jobs import Cluster, Summary

# Notes are read about this many bytes at a time, which keeps the working arrays in the processor's cache.
_CHUNK_BYTES = 1 << 19
_NOTE_COLUMNS = [name for name in NOTES.names if name != "text"]


class Annotator:
    """Find a dictionary's concepts in notes, and tell whether each is asserted of the patient.

    Every mention is kept, with five flags (negated, family, historical, hypothetical, uncertain), the cues that set
    them, and its section. Terms are matched as whole words, the longest first, across case, plurals, hyphens and
    misspellings. Flags come from the ConText algorithm [1]_ as medspaCy implements it [2]_, with phenokit's own rules:
    a cue such as "denies" reaches the concepts of its sentence up to a word such as "but".

    Parameters
    ----------
    dictionary : Dictionary, str, path or DataFrame
        The terms to find: a `Dictionary`, or anything that `Dictionary.load` takes.
    rules : path, dict or list of them, optional
        A site's changes to the bundled ConText and section rules, in medspaCy's JSON format.
    spelling : bool, default True
        Whether misspelled terms and cues are matched.
    abbreviations : bool, default False
        Whether to resolve abbreviations that a note defines for itself [3]_. Needs the ``scispacy`` extra.
    loose : bool, default True
        Whether a term is also found rephrased: "ataxic", "carcinoma of the breast", "breast and ovarian cancer".
    nested : bool, default False
        Whether a term within a longer one is a mention too: the "colitis" of "ulcerative colitis".

    Attributes
    ----------
    dictionary, rules, spelling, abbreviations, loose, nested
        The parameters. Assigning to one compiles the annotator again, and `nlp` and `fingerprint` follow.
    nlp : spacy.Language
        The same logic as a spaCy pipeline.
    fingerprint : str
        A digest of all that mentions depend on besides the notes.

    References
    ----------
    .. [1] Harkema H, Dowling JN, Thornblade T, Chapman WW. ConText: an algorithm for determining negation,
       experiencer, and temporal status from clinical reports. J Biomed Inform 2009;42:839-851.
    .. [2] Eyre H, Chapman AB, Peterson KS, et al. Launching into clinical space with medspaCy: a new clinical text
       processing toolkit in Python. AMIA Annu Symp Proc 2021:438-447.
    .. [3] Schwartz AS, Hearst MA. A simple algorithm for identifying abbreviation definitions in biomedical text.
       Pac Symp Biocomput 2003:451-462.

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
        dictionary: DictionarySource,
        *,
        rules: RuleSource | Iterable[RuleSource] = (),
        spelling: bool = True,
        abbreviations: bool = False,
        loose: bool = True,
        nested: bool = False,
    ) -> None:
        terms, site_rules = Dictionary.load(dictionary), read_rule_files(rules)
        self._engine = Engine(Settings(terms, site_rules, spelling, abbreviations, loose, nested))

    def __getstate__(self) -> Settings:
        return self._engine.settings

    def __setstate__(self, settings: Settings) -> None:
        self._engine = Engine(settings)

    @property
    def dictionary(self) -> Dictionary:
        """The terms to find."""
        return self._engine.settings.dictionary

    @dictionary.setter
    def dictionary(self, dictionary: DictionarySource) -> None:
        self._engine.change(dictionary=Dictionary.load(dictionary))

    @property
    def rules(self) -> tuple[Mapping[str, Any], ...]:
        """The site's changes to the rules: a copy of each file's content."""
        return tuple(deepcopy(content) for _, content in self._engine.settings.site_rules)

    @rules.setter
    def rules(self, rules: RuleSource | Iterable[RuleSource]) -> None:
        self._engine.change(site_rules=read_rule_files(rules))

    @property
    def spelling(self) -> bool:
        """Whether misspelled terms and cues are matched."""
        return self._engine.settings.spelling

    @spelling.setter
    def spelling(self, spelling: bool) -> None:
        self._engine.change(spelling=spelling)

    @property
    def abbreviations(self) -> bool:
        """Whether abbreviations that a note defines are resolved."""
        return self._engine.settings.abbreviations

    @abbreviations.setter
    def abbreviations(self, abbreviations: bool) -> None:
        self._engine.change(abbreviations=abbreviations)

    @property
    def loose(self) -> bool:
        """Whether a term is also found rephrased."""
        return self._engine.settings.loose

    @loose.setter
    def loose(self, loose: bool) -> None:
        self._engine.change(loose=loose)

    @property
    def nested(self) -> bool:
        """Whether a term within a longer one is a mention too."""
        return self._engine.settings.nested

    @nested.setter
    def nested(self, nested: bool) -> None:
        self._engine.change(nested=nested)

    @property
    def fingerprint(self) -> str:
        """A digest of the dictionary, rules, settings and version: of all that mentions depend on besides the notes."""
        return self._engine.fingerprint

    @cached_property
    def nlp(self) -> "Language":
        """The same logic as a spaCy pipeline.

        Mentions are ``doc.ents``, with medspaCy's ``is_negated``, ``is_family``, ``is_historical``,
        ``is_hypothetical`` and ``is_uncertain``. Entities already on a ``Doc`` are kept and get the same flags.
        """
        from phenokit.notes.pipeline import make_language

        return make_language(self._engine)

    def annotate(
        self, notes: RecordsLike, workers: int | None = None, cluster: "Cluster | None" = None
    ) -> pd.DataFrame:
        """Return the mentions in `notes`, one row each, in the order of the notes.

        Parameters
        ----------
        notes : Records or DataFrame
            What `read_notes` returns, or a pandas, polars or Arrow table with ``patient_id``, ``note_id``, ``date``
            and ``text``.
        workers : int, optional
            The number of processes. By default large input uses every core.
        cluster : str or dask.distributed.Client, optional
            A Dask scheduler to run on. Needs the ``dask`` extra.

        Returns
        -------
        DataFrame
            The note's ids and date, ``start``, ``end``, ``text``, ``concept``, the five flags, ``cue``, ``section``
            and the other columns of ``schema.MENTIONS``.
        """
        from phenokit import jobs

        return jobs.annotate(self, notes, workers=workers, cluster=cluster).to_pandas(date_as_object=False)

    def annotate_to(
        self,
        notes: RecordsLike,
        out: StrPath,
        *,
        workers: int | None = None,
        cluster: "Cluster | None" = None,
        overwrite: bool = False,
    ) -> "Summary":
        """Write the mentions in `notes` to a folder of Parquet files, in flat memory; run again, it resumes.

        Parameters
        ----------
        notes, workers, cluster
            As in `annotate`.
        out : path
            The folder. ``pandas.read_parquet(out)`` gives the mentions.
        overwrite : bool, default False
            Replace mentions that came from a changed input, dictionary or setting. Without it they stop the run.

        Returns
        -------
        Summary
            The numbers of notes and mentions, and the notes that failed.
        """
        from phenokit import jobs

        return jobs.annotate_to(self, notes, out, workers=workers, cluster=cluster, overwrite=overwrite)

    def annotate_batch(self, notes: pa.RecordBatch) -> pa.Table:
        """Return the mentions in a batch of ``schema.NOTES`` as a table of ``schema.MENTIONS``, on one core."""
        sizes = pc.binary_length(notes["text"]).fill_null(0).to_numpy()
        cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // _CHUNK_BYTES)) + 1
        batches = []
        for low, high in pairwise([0, *cuts.tolist(), len(notes)]):
            chunk = notes.slice(low, high - low)
            if high > low and (reading := self._engine.read(chunk["text"])):
                columns = reading.columns | {name: chunk[name].take(reading.note) for name in _NOTE_COLUMNS}
                arrays = [_as_column(columns.get(field.name), field.type, len(reading.note)) for field in MENTIONS]
                batches.append(pa.record_batch(arrays, schema=MENTIONS))
        return pa.Table.from_batches(batches, MENTIONS)


def _as_column(values: pa.Array | np.ndarray | None, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if isinstance(values, np.ndarray):
        return pa.array(values, kind)
    return values if values.type == kind else values.cast(kind)
