"""A digest of a spaCy pipeline that is the same in every process.

spaCy's config and ``to_bytes`` miss most of a medspaCy pipeline: rules that were added in Python, and the user's own
functions. A pickle holds those, but also every word seen so far, and differs from one process to the next. So the
components are walked, object by object.
"""

import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import islice
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from spacy.language import Language
from spacy.matcher import DependencyMatcher, Matcher, PhraseMatcher
from spacy.pipeline import AttributeRuler, Pipe, Sentencizer, TrainablePipe
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc, Span, Token
from spacy.vocab import Vocab

from phenokit.notes.engine import Engine

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic)
_LIBRARY_FOLDERS = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))
# A knowledge base has millions of entries. Past this many, a collection counts by its size and its first entries.
_MOST_ENTRIES = 200_000
# Deeper than any rule or setting lies, and well within Python's limit on recursion.
_DEEPEST = 60
# Objects of these packages hold handles and logs, which say nothing of results and change from run to run.
_WITHOUT_STATE = ("logging", "loguru", "threading", "_thread", "io", "_io")
# The sentence splitters of medspaCy keep their last note. Only these attributes are settings.
_SETTINGS_OF = {
    "PyFastNER": ("rule_str", "rule_store", "max_repeat"),
    "pysbd": ("language", "clean", "doc_type", "char_span"),
}


def pipeline_digest(nlp: Language) -> str:
    """Return a digest of the tokenizer and each enabled component: their settings, rules, weights and code."""
    vectors = nlp.vocab.vectors.shape, nlp.vocab.vectors.name
    return _Walk().digest([nlp.lang, nlp.max_length, vectors, nlp.tokenizer, nlp.pipeline]).hex()


@cache
def library_version(module: str) -> str | None:
    """Return the version of the installed library that holds a module, or None for the user's own code."""
    package = sys.modules.get(module.partition(".")[0])
    if package is None or package.__name__ == "__main__":
        return None
    file = getattr(package, "__file__", None)
    is_library = file is None or file.startswith(_LIBRARY_FOLDERS) or "site-packages" in file
    return str(getattr(package, "__version__", "")) if is_library or package.__name__ == "phenokit" else None


class _Walk:
    """One pass over a pipeline's objects, each of which is digested once."""

    def __init__(self) -> None:
        # Each object is kept beside its digest, so that its id is not used again.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, thing: object, depth: int = 0) -> bytes:
        if isinstance(thing, _PLAIN):
            return hashlib.sha256(repr(thing).encode()).digest()
        if id(thing) not in self._seen and depth < _DEEPEST:
            self._seen[id(thing)] = thing, b"circular"
            parts = [self.digest(part, depth + 1) for part in _parts(thing)]
            parts = sorted(parts) if isinstance(thing, set | frozenset) else parts
            self._seen[id(thing)] = thing, hashlib.sha256(b"".join(parts)).digest()
        return self._seen.get(id(thing), (thing, b"deep"))[1]


def _parts(thing: Any) -> Iterator[object]:
    """Yield what an object's behaviour depends on."""
    if isinstance(thing, Mapping | list | tuple | set | frozenset):
        yield len(thing)
        if len(thing) <= _MOST_ENTRIES or not isinstance(thing, set | frozenset):
            yield from islice(thing.items() if isinstance(thing, Mapping) else thing, _MOST_ENTRIES)
    elif isinstance(thing, ModuleType | type | FunctionType | CodeType | MethodType | BuiltinFunctionType | partial):
        yield from _code(thing)
    else:
        yield type(thing)
        yield _state(thing)


def _code(thing: Any) -> Iterator[object]:
    """Yield the name and version of a library's code, and the user's own code whole, whatever its line numbers."""
    if isinstance(thing, CodeType):
        yield from (thing.co_code, thing.co_consts, thing.co_names)
    elif isinstance(thing, partial):
        yield from (thing.func, thing.args, thing.keywords)
    elif isinstance(thing, MethodType):
        yield from (thing.__func__, thing.__self__)
    elif isinstance(thing, BuiltinFunctionType):
        yield from (thing.__name__, thing.__self__)  # such as the `search` of a regular expression
    else:
        version = library_version(thing.__name__ if isinstance(thing, ModuleType) else thing.__module__ or "")
        yield from (thing.__name__, version)
        if isinstance(thing, FunctionType):
            yield from (thing.__defaults__, thing.__kwdefaults__, _closure(thing))
        if version is None:
            yield _own_code(thing)


def _closure(function: FunctionType) -> list[object]:
    return [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]  # some are not yet set


def _own_code(thing: FunctionType | type | ModuleType) -> object:
    if isinstance(thing, FunctionType):
        names = sorted(set(_names(thing.__code__)) & thing.__globals__.keys())
        return thing.__code__, [thing.__globals__[name] for name in names]
    members = {
        name: getattr(member, "fget", getattr(member, "__func__", member))  # properties and static methods
        for name, member in sorted(vars(thing).items())
        if not name.startswith(("__", "_abc_")) or inspect.isfunction(member)
    }
    return members, getattr(thing, "__bases__", ())


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _state(thing: Any) -> object:
    """Return an object's settings, without what it remembers of the notes that it has read."""
    package = type(thing).__module__.partition(".")[0]
    if isinstance(thing, Language | Vocab | Doc | Span | Token) or package in _WITHOUT_STATE:
        return None
    if isinstance(thing, Engine):
        return thing.fingerprint
    if isinstance(thing, Tokenizer | Matcher | PhraseMatcher | DependencyMatcher | Pipe):
        return _spacy_state(thing)
    if package in _SETTINGS_OF:
        return [getattr(thing, name, None) for name in _SETTINGS_OF[package]]
    if isinstance(thing, re.Pattern):
        return thing.pattern, thing.flags
    if isinstance(thing, np.ndarray):
        return thing.tolist() if thing.dtype == object else (thing.shape, hashlib.sha256(thing.tobytes()).digest())
    if isinstance(thing, pd.DataFrame | pd.Series):
        return thing.to_csv()
    return _attributes(thing)


def _spacy_state(thing: Any) -> object:
    if isinstance(thing, Tokenizer):
        searches = ("prefix_search", "suffix_search", "infix_finditer", "token_match", "url_match")
        return repr(sorted((thing.rules or {}).items())), [getattr(thing, name) for name in searches]
    if isinstance(thing, TrainablePipe):
        layers = [(layer, name) for layer in thing.model.walk() for name in layer.param_names]
        weights = [layer.ops.to_numpy(layer.get_param(name)) for layer, name in layers if layer.has_param(name)]
        return weights, list(getattr(thing, "labels", ())), thing.cfg
    if isinstance(thing, AttributeRuler):
        return thing.patterns
    if isinstance(thing, Pipe):
        return _attributes(thing), getattr(thing, "punct_chars", None) if isinstance(thing, Sentencizer) else None
    return thing.__reduce__()[1]  # a matcher's patterns and callbacks


def _attributes(thing: Any) -> object:
    if hasattr(thing, "__dict__"):
        return dict(sorted(vars(thing).items()))
    try:
        return thing.__reduce_ex__(2)[1:3]  # slots, dates, paths and the like
    except TypeError:
        return None
