"""An empty spaCy pipeline, and a tokenizer for it. `pipeline` imports this module, so it too loads little."""

import warnings
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import DummyTokenizer
from spacy.vocab import Vocab


def blank(**options: Any) -> Language:
    """Return an empty English pipeline. spaCy then loads its plug-ins, and medspaCy's pySBD warns as it compiles."""
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        return spacy.blank("en", **options)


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
