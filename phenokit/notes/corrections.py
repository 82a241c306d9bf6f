"""Listing the spelling corrections behind mentions, so that a person can approve or block them."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from rapidfuzz.distance import OSA

from phenokit.core.errors import InputError, listing
from phenokit.dictionary import Dictionary
from phenokit.dictionary.words import word_list
from phenokit.io import TableLike, as_pandas, is_frame
from phenokit.notes.engine import Engine
from phenokit.notes.settings import Settings
from phenokit.notes.text.words import fold, stem

_NEEDED = ["text", "term", "edits", "cue"]
_WORD = re.compile(r"[^\W\d_]{2,}")


def list_corrections(mentions: TableLike) -> pd.DataFrame:
    """Count the misspellings that were read as words of terms or cues, the most frequent first.

    Each word of a corrected mention that is not in its term is paired with the term's nearest word by edit distance.
    The words of cues are corrected again, against the bundled rules.

    Parameters
    ----------
    mentions
        What `Annotator.annotate` returned, or the folder that ``phenokit annotate`` wrote.

    Returns
    -------
    DataFrame
        ``word, correction, mentions, example``, where the example is a term, or "(cue)". Saved as a dictionary's
        spelling.csv it approves every row; emptying a correction blocks the word.

    Examples
    --------
    >>> from phenokit import Annotator
    >>> notes = pd.DataFrame({"patient_id": ["1"], "note_id": ["a"], "date": ["2024-05-01"], "text": ["Has athsma."]})
    >>> list_corrections(Annotator("asthma").annotate(notes)).values.tolist()
    [['athsma', 'asthma', 1, 'asthma']]
    """
    spellings: Counter[tuple[str, str, int]] = Counter()
    cues: Counter[str] = Counter()
    for batch in _dataset(mentions).to_batches(columns=_NEEDED):
        corrected = batch.filter(pc.greater(batch["edits"], 0))
        spellings.update(zip(*(corrected[name].to_pylist() for name in ("text", "term", "edits")), strict=True))
        for cue in batch["cue"].drop_null().cast(pa.string()).value_counts().to_pylist():
            cues.update(dict.fromkeys(_words(cue["values"]), cue["counts"]))

    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for (text, term, edits), count in spellings.most_common():
        for pair in _differences(text, term, edits):
            counts[pair] += count
            examples.setdefault(pair, term)
    speller = Engine(Settings(Dictionary.empty())).reader.lexicon.speller
    for word, correction in zip(cues, speller.correct(list(cues)) if speller else (), strict=True):
        if correction:
            counts[word, correction.word] += cues[word]
    rows = [(*pair, count, examples.get(pair, "(cue)")) for pair, count in counts.items()]
    table = pd.DataFrame(rows, columns=["word", "correction", "mentions", "example"])
    return table.sort_values(["mentions", "word"], ascending=[False, True], ignore_index=True)


def _dataset(mentions: TableLike) -> ds.Dataset:
    if is_frame(mentions):
        needed = as_pandas(mentions).filter(_NEEDED)
        name, found = "The table", ds.dataset(pa.Table.from_pandas(needed, preserve_index=False))
    else:
        try:
            name, found = str(mentions), ds.dataset(Path(str(mentions)).expanduser(), format="parquet")
        except (FileNotFoundError, pa.ArrowInvalid):
            raise InputError(f"{mentions} holds no mentions. Give the folder that `phenokit annotate` wrote.") from None
    if absent := [column for column in _NEEDED if column not in found.schema.names]:
        raise InputError(f"{name} has no column {listing(absent)}. Give the mentions as annotation made them.")
    return found


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def _differences(text: str, term: str, edits: int) -> Iterator[tuple[str, str]]:
    """Pair each misspelt word of a mention with the nearest word of the term."""
    written, meant = _words(text), _words(term)
    if len(written) != len(meant):  # one of them has a hyphen where the other runs two words together
        written, meant = (_words(re.sub(r"-\s*", "", fold(words))) for words in (text, term))
    stems = set(map(stem, meant))
    others = [word for word in dict.fromkeys(written) if stem(word) not in stems and meant]
    # A rephrased term has words of its own, such as "the" or "ataxic", which are no misspellings.
    for word in [word for word in others if word not in word_list("real")] or others:
        distance, right = min((OSA.distance(word, right), right) for right in meant)
        if min(distance, OSA.distance(stem(word), stem(right))) <= edits or len(written) == 1:
            yield word, right
