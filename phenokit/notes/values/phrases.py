"""The wording around a measured number, as regular expressions. They are matched whatever the case.

tests/notes/values/values.txt has lines for each.
"""

import re
from functools import cache


def _words(words: str) -> str:
    return rf"(?:{'|'.join(words.split())})\b"


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# Between a name and its number

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:[a-z]*ary|ch|il|e|y|ust|t|[a-z]*ber)?\b\.?"
_YEAR = r"(?:19|20)\d\d\b"
_DAY = r"(?:3[01]|[0-2]?\d)"
_NTH_DAY = rf"{_DAY}(?:st|nd|rd|th)?"
_PERIOD = r"(?:days?|d|weeks?|wks?|months?|mos?|years?|yrs?)\b"
_DATE = "|".join(
    [
        r"\d{1,4}(?P<mark>[/.-])\d\d?(?P=mark)\d{2,4}\b",
        rf"{_DAY}/(?:{_YEAR}|{_DAY}\b)(?![./]\d|\s?%)",
        rf"(?:{_NTH_DAY}[ -])?{_MONTH}(?:\s{_NTH_DAY}\b(?![.%]\d|\s?%),?)?(?:(?: of)?[ -]{_YEAR})?",
        rf"(?:in|from|since)\s{_YEAR}(?!\s?(?:to\s\d|[ik]u))|\({_YEAR}\)|{_YEAR}(?=\s?(?::|was\b))",
        r"\d\d?:\d\d(?:\s?[ap]m\b)?|\d\d?\s?[ap]m\b",
        rf"(?:\d+|one|two|three|four|five|six|a few|several)[ -]{_PERIOD}(?:\s(?:ago|prior|earlier|later))?",
        r"(?:age|week|day|month)\s\d+\b(?!\.\d)",
    ]
)
_LINKING = _words(
    "is was were are has had have been being be of at to on in as the a an her his their this that it which now still "
    "also again only just then remains? remained came back returned showed shows revealed reads? ran runs running "
    "measure[ds] measuring estimated calculated recorded reported reviewed noted found checked rechecked obtained "
    "drawn done taken visually about around approximately approx roughly nearly near nearing achieved reached "
    "today yesterday currently current recently recent most last previously initially baseline morning week month year "
    "visit admission arrival presentation discharge office clinic home here rest echo echocardiogram tte "
    "levels? scores? values? results? readings? index total serum poc calc manual systolic sitting standing supine "
    "normal stable unchanged good excellent preserved elevated raised high low reduced depressed well controlled "
    "mildly moderately severely markedly slightly significantly very so okay ok fine"
)
# After one of these a bare number is the size of the change: "EF improved 10%".
_CHANGED = _words(
    "improved increased decreased dropped fell fallen rose risen declined worsened climbed recovered went gone came "
    "come trended up down"
)
_RANGED = r"(?:in\sthe\srange|(?:rang|var)(?:es?|ed|ing|ie[sd]|ying)(?=\s(?:from|between)))\b"
_METHOD = r"(?:by|via|per)\s(?!about|approx|around|nearly|over|more|less|at\b)[a-z][a-z']*\b(?:\smethod)?"
_AGAINST_GOAL = r"(?:not\s)?(?:at|above|below|over)\s(?:goal|target)(?=\s?[,:(]|\sat\b)"
# Another name for it, or its unit: "ejection fraction (EF)", "BMI (kg/m2)". Or the normal range before the result.
_BRACKETS = r"\((?P<bracketed>[a-z%][\w/%².^ -]{0,24})\)"
_NORMAL_RANGE = r"[(\[](?:(?:normal|nl|ref)[^()\[\]]{0,30}[)\]]|[^()\[\]]{1,25}[)\]](?=[ \t:]+[<>]?\d))"
_COMMA = r",(?=\s?(?:which|now|at|most|last|estimated|calculated)\b|\s\d[\d.]*\s?(?:%|/|kg))"
# A hyphen before a digit is a minus, unless it touches the name. Then a round number is a response, as in "EASI-75".
_DASH = r"[-–—](?!\d)|(?<!\s)-(?!(?:50|75|90|100)\b(?![./%]\d|\s?%))"
_MARK = rf"[:=~≈()@*|]|{_COMMA}|{_DASH}"
# A result may stand on the next line, if it is alone there. Otherwise it is the number of an item, or a row of a table.
_SPACE = r"(?:[^\S\n]|\n(?=[^\S\n]*(?:[a-z]+\s[^\n]*|[<>]?\d[\d./]*+(?<!\.)(?: ?[a-z%][\w/]*)?[^\S\n]*\.?)(?:\n|$)))*+"


def gap(text: str, top: float) -> re.Match[str]:
    """Match the words, if any, that link a name to its number. A score out of `top`, such as 12/27, is no date."""
    # The pattern is slow to compile, so a measurement gets one of its own only when a text may hold such a score.
    out_of = f"/{top:g}"
    found = _gap_pattern(out_of if out_of in text else "").match(text)
    assert found is not None  # it may be empty
    return found


@cache
def _gap_pattern(out_of: str) -> re.Pattern[str]:
    date = rf"(?!\d+{re.escape(out_of)}\b(?!/))(?:{_DATE})" if out_of else _DATE
    items = [date, _RANGED, _METHOD, _AGAINST_GOAL, _LINKING, _CHANGED, _NORMAL_RANGE, _BRACKETS, _MARK]
    return _compile(rf"(?:{_SPACE}(?:{'|'.join(items)})){{0,14}}+{_SPACE}")


# A few words of any kind may stand before a number that shows what it is: "obtained during the infusion was 77%".
_OTHER_CLAUSE = _words("and or with but by after before because which that while if goal target than from should will")
LOOSE_GAP = _compile(rf"(?:\s(?!{_OTHER_CLAUSE})[a-z'-]+){{1,7}}?\s(?:was|is|were)\s(?:about\s|approximately\s)?")
ENDS_IN_CHANGE = _compile(rf"\b{_CHANGED}(?:\s(?:about|around|approximately|nearly))?\s*$")
HAS_RANGED = _compile(r"\b(?:rang|var[iy])")
HAS_GOAL = _compile(_words("goal target"))

# The number

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+|,\d\d?(?!\d|\.\s))?|\.\d+)"
_SIGN = r"[<>]/?=?|[≤≥]|(?:less|lower|greater|higher|more)\sthan(?:\sor\sequal\sto)?|below|under|above|over|at\sleast"
QUANTITY = _compile(
    rf"(?:(?P<sign>{_SIGN})\s?)?(?P<number>(?>{_NUMBER}))(?P<half>[ -]1/2\b)?"
    r"(?:(?:\s?/\s?|\sover\s|\sout\sof\s)(?P<under>\d++)(?:-(?P<under_top>\d\d\d?)\b)?)?(?![/:.]\d)"
)
_UNIT_PART = r"(?:1\.73\s?)?(?:sq\s?)?[a-zµμ]+(?:\^?2\b|²)?|1\.73"
UNIT = _compile(
    rf"(?P<space>[^\S\n]?)(?P<unit>%(?:\s?ile)?|mm\s?hg|(?:x\s?10[*^e]?\d+|°?[a-zµμ]+)(?:(?:/|\sper\s)(?:{_UNIT_PART}))*)"
)
OPENS_SPAN = _compile(r"(?:from|between)\s(?:about\s|approximately\s)?")
JOINS_SPAN = _compile(r"\s?(?:(?P<arrow>-+>|=>|→)|[-–—]|(?:down\s|up\s)?to\b|(?P<and>and\b))\s?")
# What a number counts, if it is not the measurement, besides the units that io.clean.units knows.
COUNTS_OTHER = _compile(
    rf"[\s-]?(?:{_PERIOD}(?<!\sd)|%?\s?(?:ile|percentile|centile)|degrees?|times|x\b(?!\s?\d)|[ap]m\b|y/?o\b|diastolic"
    r"|del(?:etion)?\b|mutation|(?:is\s)?(?:the\s)?(?:goal|target)\b|respon(?:se|der)|(?:%\s)?(?:reduction|improvement))"
    r"|(?:st|nd|rd|th|'?s)\b|\+"
)
ANOTHER_NUMBER = _compile(r"\s?(?:,|/|,?\sand)\s?\d")

# Before the name

# What is wished for, or would be acted on, was not measured: "goal A1c 7", "call if BP 180/100".
WISHED = _compile(
    r"\b(?<!at\s)(?:goals?|targets?|targeting|aim(?:ing)?|keep(?:ing)?|hold|if|unless|until|ideal|desired|recommended"
    r"|reference|threshold|criteri\w+|defined|to\s(?:get|bring|lower|reduce|achieve|reach|maintain)|^maintain)\b"
    r"(?:[\s:]+(?!but\b|however\b)[a-z'-]+){0,4}[\s:]*$"
)
# A bound after these is a condition or a rule of thumb: "for eGFR <30", "no BP over 140", "a healthy BMI is under 25".
CONDITION = _compile(
    r"\b(?:for|when|once|prn|p\.r\.n\.?|as\sneeded|no|never|denies|patients\swith|healthy)(?:\s[a-z]+){0,2}\s$"
)
NORMAL = _compile(r"\bnormal\s$")
IN_A_LIST = _compile(r"(?:\band\s|/)$")
NUMBER_FIRST = _compile(r"\b(?:an?|with)\s(?=\d[\d./]*(?:\s?%)?\s$)")
