"""The other ways in which a phrase is written."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_RANK = r"(?i:\b(type|stage|grade|class|factor)[ -])"
_NUMERALS = {"1": "I", "2": "II", "3": "III", "4": "IV"}
_COMPOUND = (
    "(eye|ear|toe|finger|mid|up|down|over|under)(lash|brow|lid|lobe|nail|tip|fac[ei]|slant|turn|lap|fold|weight)"
)
_DIGITS = "( (?:toe|finger))"
# Each applies to a phrase and to the variants that the earlier ones made of it.
_REWRITES = [
    (r"(\pL)-(\pL)", r"\1\2"),  # non-union, nonunion
    (r"^(\p{Lu})\. ?(\pL\pL)", r"\1 \2"),  # C. difficile, C difficile
    (r"^(\p{Lu}) (\p{Ll}\pL)", r"\1. \2"),
    (r"(?i)^([av])[-. ]*(fib|flutter|tach)", r"\1.\2"),  # afib, a.fib
    (r"(?i)^([av])\.(fib|flutter|tach)", r"\1 \2"),
    (r"(?i)^([av])\.(fib|flutter|tach)", r"\1\2"),
    (rf"(?i)\b{_COMPOUND}", r"\1 \2"),  # toenail, toe nail
    (rf"\b(\d)-(\d){_DIGITS}", r"\1,\2\3"),  # 2-3 toe, 2,3 toe
    (rf"\b(\d)-(\d){_DIGITS}", r"\1/\2\3"),
    (r"(?i), (type )", r" \1"),  # diabetes, type 2
    (r"(?i)(\pL) (type (?:\d|[iv]+\b))", r"\1, \2"),
    (r" and ", " & "),
    (r" & ", " and "),
    *((rf"{_RANK}{digit}\b", rf"\1 {roman}") for digit, roman in _NUMERALS.items()),
    *((rf"{_RANK}(?i:{roman})\b", rf"\1 {digit}") for digit, roman in _NUMERALS.items()),
]


def variants(phrases: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the variants of `phrases`, some more than once, and the position of the phrase behind each.

    Examples
    --------
    >>> written, phrase = variants(pa.array(["cough", "type II diabetes", "non-union"]))
    >>> written.to_pylist(), phrase.tolist()
    (['nonunion', 'type 2 diabetes'], [2, 1])
    """
    position = _matching(phrases, "|".join(f"(?:{pattern})" for pattern, _ in _REWRITES))
    written, originals = phrases.take(position), len(position)
    for pattern, replacement in _REWRITES:
        found = _matching(written, pattern)
        written = pa.concat_arrays([written, pc.replace_substring_regex(written.take(found), pattern, replacement)])
        position = np.append(position, position[found])
    return written[originals:], position[originals:]


def _matching(phrases: pa.Array, pattern: str) -> np.ndarray:
    return np.flatnonzero(pc.match_substring_regex(phrases, pattern).to_numpy(zero_copy_only=False))
