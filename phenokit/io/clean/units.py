"""Units of measurement as laboratories write them, and the ways from one to another."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit as ``scale * value + offset`` of its quantity's base unit: g, m, L, mol, s, °C, mmHg or a fraction."""

    quantity: str
    scale: float = 1.0
    offset: float = 0.0
    is_metric: bool = True


class Analyte(NamedTuple):
    """What it takes to convert a substance's concentration between mass, moles and equivalents."""

    names: str
    loinc: str
    usual_unit: str
    grams_per_mole: float | None = None
    charge: int | None = None


HBA1C = Analyte("hba1c|a1c|hgba1c|hemoglobin a1c|haemoglobin a1c", "4548-4 4549-2 17856-6 59261-8", "%")
_ANALYTES = (
    HBA1C,
    Analyte("glucose|fasting glucose", "2345-7 2339-0 1558-6 41653-7 14749-6 15074-8 14771-0", "mg/dL", 180.156),
    Analyte("creatinine", "2160-0 38483-4 14682-9", "mg/dL", 113.12),
    Analyte("cholesterol|total cholesterol", "2093-3 14647-2", "mg/dL", 386.65),
    Analyte("hdl|hdl c|hdl cholesterol", "2085-9 14646-4", "mg/dL", 386.65),
    Analyte("ldl|ldl c|ldl cholesterol", "2089-1 13457-7 18262-6 22748-8 39469-2", "mg/dL", 386.65),
    Analyte("triglyceride|triglycerides", "2571-8 14927-8", "mg/dL", 885.7),  # as triolein
    Analyte("bun|urea nitrogen", "3094-0 6299-2 14937-7", "mg/dL", 28.014),  # the two nitrogen atoms of urea
    Analyte("urate|uric acid", "3084-1 14933-6", "mg/dL", 168.11),
    Analyte("bilirubin|total bilirubin", "1975-2 14631-6", "mg/dL", 584.66),
    Analyte("hemoglobin|haemoglobin|hb|hgb", "718-7 59260-0", "g/dL", 16_114.5),  # one of its four chains
    Analyte("calcium", "17861-6 2000-8", "mg/dL", 40.078, 2),
    Analyte("magnesium", "19123-9 2601-3", "mg/dL", 24.305, 2),
    Analyte("phosphate|phosphorus", "2777-1 14879-1", "mg/dL", 30.974),  # reported as phosphorus
    Analyte("sodium", "2951-2 2947-0", "mmol/L", 22.990, 1),
    Analyte("potassium", "2823-3 6298-4", "mmol/L", 39.098, 1),
    Analyte("chloride", "2075-0 2069-3", "mmol/L", 35.45, 1),
    Analyte("bicarbonate", "1963-8 2028-9", "mmol/L", None, 1),
)
_ANALYTE_OF = {name: analyte for analyte in _ANALYTES for name in analyte.names.split("|")}
_ANALYTE_OF |= {f"LOINC:{code}": analyte for analyte in _ANALYTES for code in analyte.loinc.split()}
# The master equation of the two HbA1c standards: NGSP % = 0.09148 * IFCC mmol/mol + 2.152.
_IFCC = Unit("fraction", 0.09148 / 100, 2.152 / 100)

# Laboratories write units in capitals too, so M is milli, never mega.
_PREFIXES = {"": 1, "k": 1e3, "d": 1e-1, "c": 1e-2, "m": 1e-3, "u": 1e-6, "mc": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_PREFIXED = {"g": "mass", "m": "length", "l": "volume", "mol": "moles", "eq": "equivalents", "u": "units"}
_SPELLINGS = {
    "gm gram grams": Unit("mass"),
    "kgs kilo kilos kilogram kilograms": Unit("mass", 1e3),
    "lb lbs lb_av pound pounds": Unit("mass", 453.59237, is_metric=False),
    "oz oz_av ounce ounces": Unit("mass", 28.349523125, is_metric=False),
    "st stone": Unit("mass", 6350.29318, is_metric=False),
    "meter meters metre metres": Unit("length"),
    "centimeter centimeters centimetre centimetres": Unit("length", 1e-2),
    "in in_i in_us inch inches": Unit("length", 0.0254, is_metric=False),
    "ft ft_i ft_us foot feet": Unit("length", 0.3048, is_metric=False),
    "m2 sqm squaremeter": Unit("area"),
    "1.73m2 1.73sqm 1.73 1.73_m2": Unit("standard body surface"),
    "liter litre": Unit("volume"),
    "deciliter 100ml": Unit("volume", 0.1),
    "milliliter cc": Unit("volume", 1e-3),
    "microliter mm3 cumm": Unit("volume", 1e-6),
    "milligram": Unit("mass", 1e-3),
    "microgram": Unit("mass", 1e-6),
    "mole": Unit("moles"),
    "millimole": Unit("moles", 1e-3),
    "micromole": Unit("moles", 1e-6),
    "milliequivalent": Unit("equivalents", 1e-3),
    "iu unit units": Unit("units"),
    "kiu": Unit("units", 1e3),
    "miu": Unit("units", 1e-3),
    "uiu mciu": Unit("units", 1e-6),
    "s sec second seconds": Unit("time"),
    "ms msec": Unit("time", 1e-3),
    "min minute minutes": Unit("time", 60),
    "h hr hour hours": Unit("time", 3600),
    "d day days 24h 24hr": Unit("time", 86_400),
    "c cel degc celsius degreecelsius": Unit("temperature"),
    "f degf fahrenheit degreefahrenheit": Unit("temperature", 5 / 9, -160 / 9, is_metric=False),
    "mmhg torr millimetermercurycolumn": Unit("pressure"),
    "kpa": Unit("pressure", 7.50062),
    "% percent pct %hb %oftotalhb %oftotalhgb": Unit("fraction", 0.01),
    "cells beats breaths counts #": Unit("count"),
    "k thou thousand": Unit("count", 1e3),
    "mil mill million": Unit("count", 1e6),
    "bpm": Unit("count/time", 1 / 60),
}
_SIMPLE = {p + base: Unit(kind, scale) for p, scale in _PREFIXES.items() for base, kind in _PREFIXED.items()}
_SIMPLE |= {spelling: unit for spellings, unit in _SPELLINGS.items() for spelling in spellings.split()}
_POWER_OF_TEN = re.compile(r"[x*]?10[*^e]?(\d\d?)(?:cells)?")


def _plain(written: str) -> str:
    text = unicodedata.normalize("NFKC", written).lower().replace("μ", "u").replace("×", "x")
    text = re.sub(r"\bper\b", "/", text.replace("{1.73", "1.73").replace("m^2", "m2").replace("m**2", "m2"))
    return re.sub(r"\{[^{}]*\}|[\s\[\]()°}]|\.$", "", text) or text  # UCUM puts remarks in braces


def _simple(text: str) -> Unit | None:
    power = _POWER_OF_TEN.fullmatch(text)
    return Unit("count", 10.0 ** int(power[1])) if power else _SIMPLE.get(text)


@lru_cache(maxsize=4096)
def parse_unit(written: str) -> Unit | None:
    """Return a unit in UCUM's or a usual spelling, in any case; None if it is not known.

    Examples
    --------
    >>> parse_unit("K/uL") == parse_unit("10*3/mm3"), parse_unit("[lb_av]").quantity, parse_unit("cups")
    (True, 'mass', None)
    """
    above, *below = _plain(written).split("/")
    if not below:
        return _simple(above)
    # A metre per volume is no measure: M/uL is millions of cells.
    above = "million" if above == "m" and below[0] in ("ul", "mcl", "mm3") else above or "counts"
    parts = [part for part in map(_simple, (above, *below)) if part]
    if len(parts) <= len(below):
        return None
    scale = parts[0].scale
    for part in parts[1:]:
        scale /= part.scale
    return Unit("/".join(part.quantity for part in parts), float(f"{scale:.13g}"))


def unit_or_name(written: str) -> Unit:
    """Return a unit. One that is not known is a quantity of its own, which its other spellings share."""
    return parse_unit(written) or Unit(_plain(written))


def analyte_of(names: Iterable[str]) -> Analyte | None:
    """Return the substance that these LOINC columns or names measure, if they name just one.

    Examples
    --------
    >>> analyte_of(["sugar", "LOINC:2345-7"]).usual_unit, analyte_of(["LOCAL:HBA1C"]).usual_unit
    ('mg/dL', '%')
    """
    words = ((name, re.sub(r"[\W_]+", " ", name.rpartition(":")[2]).strip().lower()) for name in names)
    found = {_ANALYTE_OF.get(name) or _ANALYTE_OF.get(word) for name, word in words} - {None}
    return found.pop() if len(found) == 1 else None


def _in_common_terms(unit: Unit, analyte: Analyte) -> Unit:
    """Express an analyte's mass or equivalents as moles, and HbA1c as a fraction."""
    if analyte is HBA1C:
        return _IFCC if unit == parse_unit("mmol/mol") else unit
    above, per, below = unit.quantity.partition("/")
    per_mole = {"mass": analyte.grams_per_mole, "equivalents": analyte.charge}.get(above)
    return Unit(f"moles{per}{below}", unit.scale / per_mole) if per_mole else unit


def conversion(source: str, target: str, analyte: Analyte | None = None) -> tuple[float, float] | None:
    """Return the scale and offset that take values from one unit to another, or None if no way is known.

    Examples
    --------
    >>> conversion("g/dL", "g/L"), conversion("mmol/L", "mg/dL")
    ((10.0, 0.0), None)
    >>> round(conversion("mmol/L", "mg/dL", analyte_of(["glucose"]))[0], 2)
    18.02
    """
    start, end = unit_or_name(source), unit_or_name(target)
    if analyte and start.quantity != end.quantity:
        start, end = _in_common_terms(start, analyte), _in_common_terms(end, analyte)
    if start.quantity != end.quantity:
        return None
    # Rounded, so that two spellings of one unit give exactly 1.
    return float(f"{start.scale / end.scale:.10g}"), (start.offset - end.offset) / end.scale
