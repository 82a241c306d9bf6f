"""Reading the value of one mention from the text on either side of it."""

import re
from typing import NamedTuple

from phenokit.io.clean.units import Analyte, conversion, parse_unit
from phenokit.io.clean.values import read_result
from phenokit.notes.values import phrases

_LOWEST_DIASTOLIC = 10
# A range such as "35-40%" is one estimate. One whose top is more than this many times its bottom says too little.
_WIDEST_RANGE = 2
_SIGNS = {
    "higher than": ">",
    "lower than": "<",
    "at least": ">=",
    "less than or equal to": "<=",
    "greater than or equal to": ">=",
}


class Measure(NamedTuple):
    """What a value must be like. `not_after` has words that make the name another measurement's."""

    unit: str
    low: float
    high: float
    is_pair: bool = False
    not_after: str = ""
    analyte: Analyte | None = None


class Value(NamedTuple):
    """A number as the note gives it. The fields are columns of the mentions table."""

    value: float
    unit: str | None
    comparator: str | None = None
    diastolic: float | None = None


class _Figure(NamedTuple):
    """A value, whose unit is None unless it is written, with the place where it ends."""

    value: Value
    end: int
    is_range: bool = False


def read_value(before: str, name: str, after: str, measure: Measure) -> Value | None:
    """Return the value that the text `before` and `after` a measurement's `name` gives it, if any.

    Examples
    --------
    >>> read_value("Her ", "EF", " on 3/4/19 was 35-40%.", Measure("%", 5, 90))
    Value(value=37.5, unit='%', comparator=None, diastolic=None)
    """
    if phrases.WISHED.search(before) or _names_another_measurement(before + name, measure):
        return None
    found = _after_name(before, after, measure) or _before_name(before, measure)
    # In "high blood pressure at 45", as after any diagnosis, a bare number is an age.
    is_diagnosis = measure.is_pair and name.lower().startswith("high")
    if found is None or (is_diagnosis and not _shows_what_it_is(found.value)):
        return None
    value = found.value._replace(unit=found.value.unit or measure.unit or None)
    return value if _is_plausible(value, measure) else None


def _names_another_measurement(up_to_name: str, measure: Measure) -> bool:
    """One of the few words before the name changes what is measured: "gallbladder ejection fraction"."""
    qualified = rf"\b(?:{measure.not_after})(?:[ -](?!and\b|total\b)\w+){{1,4}}$"
    return bool(measure.not_after and re.search(qualified, up_to_name, re.IGNORECASE))


def _after_name(before: str, after: str, measure: Measure) -> _Figure | None:
    gap = phrases.gap(after, measure.high)
    if found := _read_span(after, gap, measure):
        if _is_not_a_result(before, gap[0], after, found):
            return None
        unit = found.value.unit or _as_unit(gap["bracketed"] or "", measure)
        return found._replace(value=found.value._replace(unit=unit))
    if (loose := phrases.LOOSE_GAP.match(after)) and (found := _read_span(after, loose, measure)):
        return found if _shows_what_it_is(found.value) and not found.value.comparator else None
    return None


def _before_name(before: str, measure: Measure) -> _Figure | None:
    """Read "with a 35% ejection fraction"."""
    article = phrases.NUMBER_FIRST.search(before)
    found = _read_quantity(before, article.end(), measure) if article else None
    return found if found and _shows_what_it_is(found.value) else None


def _shows_what_it_is(value: Value) -> bool:
    return value.unit is not None or value.diastolic is not None


def _is_not_a_result(before: str, gap: str, after: str, found: _Figure) -> bool:
    """Tell whether a number is a limit, or one of several in a row: "weight and BMI were 90 and 31"."""
    if phrases.IN_A_LIST.search(before) and phrases.ANOTHER_NUMBER.match(after, found.end):
        return True
    if not (found.value.comparator or found.is_range):
        return False
    is_definition = phrases.NORMAL.search(before) and gap.split()[:1] in (["is"], ["are"], ["ranges"])
    return bool(is_definition or phrases.CONDITION.search(before) or phrases.HAS_GOAL.search(gap))


def _read_span(text: str, gap: re.Match[str], measure: Measure) -> _Figure | None:
    """Read one number, the middle of a range such as "35-40%", or the end of a change such as "from 9.1 to 7.2"."""
    opener = phrases.OPENS_SPAN.match(text, gap.end())
    first = _read_quantity(text, (opener or gap).end(), measure)
    if first is None or (not opener and phrases.ENDS_IN_CHANGE.search(gap[0])):
        return None
    return _read_on(text, first, opener[0].lower() if opener else "", gap[0], measure)


def _read_on(text: str, first: _Figure, opener: str, gap: str, measure: Measure) -> _Figure | None:
    """Read any second number after the `first`, before which stood "from", "between" or no `opener`."""
    is_between = opener.startswith("between")
    joiner = phrases.JOINS_SPAN.match(text, first.end)
    if not joiner or (joiner["and"] and not is_between) or not phrases.QUANTITY.match(text, joiner.end()):
        return None if opener else first  # "down from 8.5" gives only what it was
    last = _read_quantity(text, joiner.end(), measure)
    if last is None:
        return first if _shows_what_it_is(first.value) and not opener else None
    is_falling = last.value.value < first.value.value
    if is_between or phrases.HAS_RANGED.search(gap):
        return _middle(last, first) if is_falling else _middle(first, last)
    if opener or joiner["arrow"] or (is_falling and "to" in joiner[0].lower()):
        return _end_of_changes(text, last, measure)
    return _middle(first, last)


def _end_of_changes(text: str, found: _Figure, measure: Measure) -> _Figure:
    """Follow "9.1 -> 8.0 -> 7.2" to its end, which may be a range: "from 20% to 35-40%"."""
    while (joiner := phrases.JOINS_SPAN.match(text, found.end)) and not joiner["and"]:
        if (later := _read_quantity(text, joiner.end(), measure)) is None:
            break
        if not (joiner["arrow"] or "to" in joiner[0].lower()):
            return _middle(found, later) or found
        found = later
    return found


def _middle(first: _Figure, last: _Figure) -> _Figure | None:
    low, high = first.value, last.value
    if not low.value < high.value <= _WIDEST_RANGE * low.value:
        return first if _shows_what_it_is(low) and high.value < low.value else None  # "120/80 - 72"
    # "120-130/70-80" has one lower figure for both ends.
    diastolic = high.diastolic and ((low.diastolic or high.diastolic) + high.diastolic) / 2
    middle = Value(round((low.value + high.value) / 2, 6), high.unit or low.unit, low.comparator, diastolic)
    return _Figure(middle, max(first.end, last.end), is_range=True)


def _read_quantity(text: str, at: int, measure: Measure) -> _Figure | None:
    """Read a number with any sign, lower figure and unit. Return None if it is a number of something else."""
    parts = phrases.QUANTITY.match(text, at)
    if parts is None or phrases.COUNTS_OTHER.match(text, parts.end()):
        return None
    sign = " ".join((parts["sign"] or "").lower().split())
    result = read_result(f"{_SIGNS.get(sign, sign)} {parts['number']}")
    number = result.numbers.get(".", result.numbers.get(","))
    under = (int(parts["under"]) + int(parts["under_top"] or parts["under"])) / 2 if parts["under"] else None
    if number is None or not (measure.is_pair or under in (None, measure.high)):
        return None
    value = Value(number + 0.5 * bool(parts["half"]), None, result.comparator, under if measure.is_pair else None)
    if written := phrases.UNIT.match(text, parts.end()):
        if unit := _as_unit(written["unit"], measure):
            is_other = phrases.COUNTS_OTHER.match(text, written.end())  # "10% reduction"
            return None if is_other else _Figure(value._replace(unit=unit), written.end())
        if _is_a_unit(written) and value.diastolic is None:
            return None
    return _Figure(value, parts.end())


def _as_unit(written: str, measure: Measure) -> str | None:
    """Return a unit that the measurement can have: in the measure's spelling if it is the same, else as written."""
    if not written or not measure.unit:
        return None
    way = conversion(written, measure.unit, measure.analyte)
    # Clinicians leave the body surface out of "mL/min/1.73m2".
    is_shortened = "/" in measure.unit and conversion(written, measure.unit.rpartition("/")[0]) == (1, 0)
    if way == (1, 0) or (is_shortened and measure.unit.count("/") > 1):
        return measure.unit
    return written if way and len(written) > 1 else None


def _is_a_unit(written: re.Match[str]) -> bool:
    """After a space, "in" is a word, and a lone letter is a laboratory's flag or the next test: "7.2 H", "K 4.1"."""
    unit = written["unit"].lower()
    if unit in ("h", "l") or (written["space"] and (unit == "in" or (len(unit) == 1 and unit.isalpha()))):
        return False
    is_next_test = written["space"] and written["unit"] in ("HR", "Mg")
    return not is_next_test and (not written["space"] or parse_unit(unit) is not None or unit.endswith(("a/l", "ile")))


def _is_plausible(value: Value, measure: Measure) -> bool:
    scale, offset = conversion(value.unit or "", measure.unit, measure.analyte) or (1, 0)
    is_pressure = value.diastolic is None or _LOWEST_DIASTOLIC <= value.diastolic < value.value
    return is_pressure and measure.low <= value.value * scale + offset <= measure.high
