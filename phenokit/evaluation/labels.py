"""Labels with their sampling design, from a review sheet or from a table of the user's own."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.core.formats import Format
from phenokit.core.output import StrPath, mark_input
from phenokit.evaluation.probabilities import numbers, patient_ids
from phenokit.io import ANSWERS, TableLike, as_pandas, is_frame, read_labels, read_table
from phenokit.io.tables.raw import column_key

Labels: TypeAlias = TableLike | pd.Series
COLUMNS = ["patient_id", "phenotype", "label", "weight", "stratum"]
KEY_SUFFIX = ".key.json"
REVIEW_KEY = Format("phenokit.review_key")


def load_labels(source: Labels | Sequence[Labels], *, key: StrPath | None = None) -> pd.DataFrame:
    """Return labels as ``patient_id, phenotype, label, weight, stratum``.

    Parameters
    ----------
    source : DataFrame or path, or a list of them
        A filled review sheet; or ``patient_id, phenotype, label``; or ``patient_id`` and one column per phenotype.
        The last two may add ``weight`` and ``stratum``. A label is 1, 0, yes, no, or empty for unknown.
    key : path, optional
        A review sheet's key, or a folder to look for it in as well as the sheet's own.

    Notes
    -----
    Within a stratum, charts without a label hand their weight to those with one.

    Examples
    --------
    >>> load_labels(pd.DataFrame({"patient_id": ["007", "008"], "asthma": ["yes", ""]})).values.tolist()
    [['007', 'asthma', 1.0, 1.0, '']]
    """
    sources = list(source) if isinstance(source, list | tuple) else [source]
    sources = [as_pandas(one) if is_frame(one) else one for one in sources]
    if not sources:
        raise InputError("The list of labels is empty. Give a filled review sheet or a table of labels.")
    table, place = pd.concat([_read(one, key) for one in sources], ignore_index=True), ", ".join(map(_name, sources))
    answered = table[table["label"].notna().groupby([table["phenotype"], table["draw"]]).transform("any")]
    if (draws := answered.groupby("phenotype")["draw"].nunique()).max() > 1:
        raise InputError(
            f"In {place}, {draws.idxmax()!r} has charts from two draws, whose weights do not add up. Use one of them."
        )
    return _reweighted(_one_each(answered[COLUMNS], place), place)


def _name(source: object) -> str:
    return "the labels" if isinstance(source, pd.DataFrame | pd.Series) else str(source)


def _read(source: pd.DataFrame | pd.Series | StrPath, key: StrPath | None) -> pd.DataFrame:
    place = _name(source)
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if isinstance(source, pd.DataFrame) and "patientid" not in [column_key(str(name)) for name in source.columns]:
        source = source.rename_axis("patient_id").reset_index()
    cells = read_table(source, ["patient_id"], ["chart", *COLUMNS[1:]])
    if {"chart", "label"} <= set(cells.columns):
        homes = [Path(key).expanduser()] if key else []
        if all(home.is_dir() for home in homes):
            homes.append(Path() if isinstance(source, pd.DataFrame) else Path(source).expanduser().parent)
        return _from_sheet(cells, place, homes)
    design = _design(cells, place)
    if {"phenotype", "label"} <= set(cells.columns):
        # Typed by hand, "Gout" and "gout." are one phenotype, under its commonest spelling.
        names = cells["phenotype"]
        alike = names.groupby(names.str.normalize("NFKC").str.casefold().str.removesuffix("."))
        phenotype = alike.transform(lambda spellings: spellings.mode()[0])
        return design.assign(phenotype=phenotype, label=_answers(cells["label"], place), draw="")
    return _from_wide(source, cells, design, place).assign(draw="")


def _from_wide(source: pd.DataFrame | StrPath, cells: pd.DataFrame, design: pd.DataFrame, place: str) -> pd.DataFrame:
    if "weight" in cells:
        given = [word for word, answer in ANSWERS.items() if not np.isnan(answer)]
        names = [name for name in cells if name not in design and cells[name].str.casefold().isin(given).any()]
        wide = design.join(pd.DataFrame({name: _answers(cells[name], place) for name in names}))
    else:
        wide = read_labels(source).reset_index().assign(weight=1.0, stratum="")
    return wide.melt(list(design.columns), var_name="phenotype", value_name="label")


def _answers(text: pd.Series, place: str) -> pd.Series:
    words = text.str.casefold().str.removesuffix(".")
    if (strange := ~words.isin(ANSWERS)).any():
        raise InputError(
            f"{place}, row {strange.idxmax()}, column {text.name!r}, is not a label. "
            "Write 1 or yes for a case, 0 or no for a control, and nothing or unsure where it is unknown."
        )
    return words.map(ANSWERS).astype(float)


def _design(cells: pd.DataFrame, place: str) -> pd.DataFrame:
    weight = numbers(cells["weight"], place) if "weight" in cells else pd.Series(1.0, cells.index)
    if (wrong := ~(np.isfinite(weight) & (weight > 0))).any():
        raise InputError(
            f"{place}, row {wrong.idxmax()}, column 'weight', is not above 0. "
            "Give the number of patients that the chart stands for."
        )
    if "stratum" in cells and "weight" not in cells:
        raise InputError(f"{place} has strata but no weights. Add 'weight': a stratum's patients over its charts.")
    patients = patient_ids(cells["patient_id"], place)
    return pd.DataFrame({"patient_id": patients, "weight": weight, "stratum": cells.get("stratum", "")}, cells.index)


def _from_sheet(cells: pd.DataFrame, place: str, homes: list[Path]) -> pd.DataFrame:
    # Ids, weights and strata come from the key, which no spreadsheet has touched. Only a chart's name ties them.
    label = _answers(cells["label"], place)
    if label.isna().all():
        raise InputError(f"{place} has no labels yet. Fill its label column with yes or no, and save it.")
    chart = cells["chart"].str.casefold()[(cells["chart"] != "") | label.notna()]
    paths = [path for home in homes for path in (sorted(home.glob(f"[!.]*{KEY_SUFFIX}")) if home.is_dir() else [home])]
    keys = [drawn for drawn in map(_read_key, dict.fromkeys(paths)) if drawn.index.isin(chart).any()]
    if not keys:
        raise InputError(
            f"The key to {place} was not found in {listing(dict.fromkeys(map(str, homes)))}. Put the "
            f"*{KEY_SUFFIX} file that was written with the sheet beside it, or give it as the key."
        )
    drawn = pd.concat(keys)
    drawn = drawn[~drawn.index.duplicated()]
    if (unknown := ~chart.isin(drawn.index)).any():
        raise InputError(f"{place}, row {unknown.idxmax()}, column 'chart', is not in the key. Restore that cell.")
    # A spreadsheet may change an id, but not most into other charts', unless only some of the columns were sorted.
    shown, own = cells["patient_id"][chart.index].str.lstrip("'0"), drawn["patient_id"].str.lstrip("'0")
    if (moved := shown.isin(own) & (shown != "") & (shown != own[chart].to_numpy())).mean() > 0.5:
        raise InputError(
            f"{place}, row {moved.idxmax()}, has another patient than its chart was drawn for, so the labels may have "
            "moved too. Undo any sorting of only some columns."
        )
    answers = pd.Series(label[chart.index].to_numpy(), chart.to_numpy(), name="label")
    return drawn.join(answers).reset_index(drop=True)


def _read_key(path: Path) -> pd.DataFrame:
    mark_input(path)
    try:
        key = json.loads(path.read_bytes())
        key = REVIEW_KEY.upgrade(key, version=key["version"], id=key.get("format"), source=path)
        return pd.DataFrame(key["charts"]).set_index("chart").assign(draw=key["draw"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not the key to a review sheet, or is damaged. Restore or move it.") from None


def _one_each(table: pd.DataFrame, place: str) -> pd.DataFrame:
    chart = ["patient_id", "phenotype"]
    if not table.duplicated(chart).any():
        return table
    grouped = table.groupby(chart, sort=False)
    if (torn := grouped["label"].nunique() > 1).any():
        patients = listing(torn.index[torn].get_level_values("patient_id"))
        raise InputError(f"In {place}, {patients} is labelled as both case and control. Keep one label.")
    return grouped.first().reset_index()


def _reweighted(table: pd.DataFrame, place: str) -> pd.DataFrame:
    table = table.assign(read=table["weight"] * table["label"].notna())
    totals = table.groupby(["phenotype", "stratum"])[["weight", "read"]].transform("sum")
    if len(unread := table[totals["read"] == 0]):
        phenotype, stratum = unread.iloc[0][["phenotype", "stratum"]]
        raise InputError(
            f"In {place}, no chart of {phenotype!r} in the stratum {stratum!r} has a label, so those patients would "
            "count for nothing. Label more charts."
        )
    designed = table["stratum"] != ""
    if blank := int((designed & table["label"].isna()).sum()):
        message = f"{blank:,} of {designed.sum():,} charts have no label; the others in their stratum stand for them."
        warnings.warn(message, PhenokitWarning, stacklevel=3)
    table = table.assign(weight=table["weight"].mask(designed, table["weight"] * totals["weight"] / totals["read"]))
    return table.dropna(subset="label")[COLUMNS].reset_index(drop=True)
