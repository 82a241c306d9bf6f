"""Finding what is allowed in a dictionary but is likely to give wrong counts."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.dictionary.cleaning import among, clean
from phenokit.dictionary.dictionary import Dictionary, DictionarySource, sheets_of
from phenokit.dictionary.words import word_list

ADVICE = {
    "duplicate": "It finds nothing that an earlier term of its concept does not. Remove it.",
    "ambiguous": "Several concepts share it, and only one can get a mention. List evidence, or remove a row.",
    "everyday word": "It is also a common word. If notes use it in another sense, list evidence or add longer terms.",
    "short abbreviation": "Two letters have many senses. List evidence.",
}
_COLUMNS = ["problem", "term", "concept", "file", "row"]


def check(source: DictionarySource, *more: DictionarySource) -> pd.DataFrame:
    """Load dictionaries together, and list their duplicates, ambiguous terms and everyday words.

    Parameters
    ----------
    source, *more
        As in `Dictionary.load`.

    Returns
    -------
    DataFrame
        ``problem, term, concept, file, row``, with the rows of one ambiguous term next to each other.

    Raises
    ------
    InputError
        For a fault that keeps the dictionary from loading.

    Examples
    --------
    >>> check(pd.DataFrame({"concept": ["LOCAL:chill", "LOCAL:coryza"], "term": ["cold", "Colds"]})).problem.tolist()
    ['ambiguous', 'ambiguous', 'everyday word', 'everyday word']
    """
    parts = [sheets_of(one) for one in (source, *more)]
    Dictionary.from_sheets(parts)
    sheets = [clean(part)["terms"] for part in parts if "terms" in part]
    if not sheets:
        return pd.DataFrame(columns=_COLUMNS)
    rows = pd.concat([sheet.rows.assign(file=sheet.file, row=sheet.rows.index) for sheet in sheets], ignore_index=True)
    rows["words"] = _words(rows.term)
    rows["form"] = rows.term.where(rows.case_sensitive, "")
    # Dictionaries that are merged may well share a term.
    repeated = rows.duplicated(["file", "concept", "words", "form", "evidence"])
    open_rows = rows[(rows.evidence == "") & ~repeated]
    short = open_rows[open_rows.term.str.len() <= 20]
    common = word_list("everyday")
    everyday = common.holds(short.term.str.lower().tolist()) | common.holds(short.words.tolist())
    tiny = short.term.str.len() <= 2
    found = {
        "duplicate": rows[repeated],
        "ambiguous": _ambiguous(open_rows),
        "everyday word": short[everyday & ~tiny],
        "short abbreviation": short[tiny],
    }
    return pd.concat([table.assign(problem=name)[_COLUMNS] for name, table in found.items()], ignore_index=True)


def _words(terms: pd.Series) -> pd.api.extensions.ExtensionArray:
    """Reduce terms to roughly what matching sees: no case, hyphens, possessives or plurals."""
    text = pc.utf8_lower(pa.array(terms, pa.large_string()))
    for pattern, replacement in [(r"['’]s\b", ""), (r"[\s\p{Pd}]+", " "), (r"(\pL\pL[^isu ])s\b", r"\1")]:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text.to_pandas().array


def _ambiguous(rows: pd.DataFrame) -> pd.DataFrame:
    senses = rows.drop_duplicates(["words", "concept"])
    shared = rows[among(rows.words, senses.words[senses.words.duplicated()])]
    # Case-sensitive terms that are written differently never meet, unless one that takes any case joins them.
    any_case = among(shared.words, shared.words[~shared.case_sensitive])
    clash = shared.groupby([shared.words, shared.form.mask(any_case, "")]).concept.transform("nunique") > 1
    return shared[clash].sort_values("words", kind="stable")
