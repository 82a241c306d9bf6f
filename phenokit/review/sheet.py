"""The sheet that a reviewer fills in, and the key that holds what the reviewer must not see."""

import hashlib
import json
from pathlib import Path

import pandas as pd

from phenokit.cohort import Evidence
from phenokit.core.errors import InputError, listing
from phenokit.core.output import StrPath, atomic_file
from phenokit.evaluation.labels import KEY_SUFFIX, REVIEW_KEY
from phenokit.io import Frame, as_pandas
from phenokit.io.tables.writing import write_table, write_workbook
from phenokit.models.protocol import Reported
from phenokit.report.charts import chart_lines, one_line

_DESIGN = ["probability", "stratum", "weight"]
_WIDTHS = {"chart": 14, "patient_id": 22, "phenotype": 19, "label": 9, "comment": 20, "record": 21, "codes": 46}
_WIDTHS |= {"notes": 90, "related": 34}
_MOST_CHARTS = 100_000


def write_review(
    path: StrPath,
    charts: Frame,
    evidence: Evidence | None = None,
    model: Reported = None,
    *,
    show_scores: bool = False,
) -> Path:
    """Write a review sheet and, beside it, its key. Return the key's path.

    The sheet has one row per chart, in random order, with an empty ``label``. The key has each chart's patient id,
    probability, stratum and weight: keep it from the reviewer. ``load_labels`` joins the two again.

    Parameters
    ----------
    path : path
        Ends in ``.xlsx`` or ``.csv``. An existing sheet is never replaced, since it may hold labels.
    charts : DataFrame
        From ``sample_charts``.
    evidence : Evidence, optional
        Adds each patient's dated codes and sentences.
    model : fitted model, optional
        Adds the counts of its top features.
    show_scores : bool
        Put the probability, stratum and weight on the sheet too.

    Examples
    --------
    >>> import tempfile
    >>> from phenokit.evaluation import sample_charts
    >>> charts = sample_charts(pd.DataFrame({"asthma": [0.0, 0.2, 0.6, 1.0] * 50}), 20)
    >>> write_review(Path(tempfile.mkdtemp()) / "review.xlsx", charts).name
    'review.key.json'
    """
    charts, sheet_path = as_pandas(charts), Path(path).expanduser()
    key_path = sheet_path.with_suffix(KEY_SUFFIX)
    if sheet_path.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"{path} has no ending that says its format. Give a name that ends in .xlsx or .csv.")
    if taken := [file for file in (sheet_path, key_path) if file.exists()]:
        raise InputError(f"{taken[0]} is there already, and a review may depend on it. Give the output another name.")
    if absent := [name for name in ("patient_id", "phenotype", *_DESIGN) if name not in charts]:
        raise InputError(f"The charts have no column {listing(absent)}. Draw them with sample_charts.")
    if len(charts) > _MOST_CHARTS:
        raise InputError(f"{len(charts):,} charts are over a sheet's limit of {_MOST_CHARTS:,}. Name fewer phenotypes.")

    charts = charts[["patient_id", "phenotype", *_DESIGN]].astype({"patient_id": str, "phenotype": str})
    digest = hashlib.sha256(charts.to_csv(index=False).encode()).hexdigest()
    charts = charts.sample(frac=1, random_state=int(digest[-8:], 16))
    charts = charts.sort_values("phenotype", kind="stable", ignore_index=True)
    # A name that starts with a letter and holds a dash is nothing that a spreadsheet would convert.
    draw = f"r{digest[:6]}"
    charts.insert(0, "chart", [f"{draw}-{number:0{len(str(len(charts)))}}" for number in range(1, len(charts) + 1)])

    sheet = charts[["chart", "patient_id", "phenotype"]].map(one_line).assign(label="", comment="")
    if show_scores:
        sheet = sheet.join(charts[_DESIGN])
    if evidence is not None:
        lines = pd.DataFrame(chart_lines(charts, evidence, model))
        cells = lines.map(lambda cell: "\n".join(map(one_line, cell)))
        sheet = sheet.join(cells.loc[:, (cells != "").any()])
    with atomic_file(key_path) as draft:
        key = {
            "format": REVIEW_KEY.id,
            "version": REVIEW_KEY.version,
            "draw": draw,
            "charts": charts.to_dict("records"),
        }
        draft.write_text(json.dumps(key, indent=1), encoding="utf-8")
        (_write_csv if sheet_path.suffix.lower() == ".csv" else _write_workbook)(sheet, sheet_path)
    return key_path


def _write_csv(sheet: pd.DataFrame, path: Path) -> None:
    # CSV has no text cells, so an id that a spreadsheet would shorten or take for a date gets an apostrophe.
    # write_table does the same for one that it would take for a formula.
    plain = sheet["patient_id"].str.fullmatch(r"-?[1-9]\d{0,10}|0|[A-Za-z=+@].*")
    write_table(sheet.assign(patient_id=sheet["patient_id"].where(plain, "'" + sheet["patient_id"])), path)


def _write_workbook(sheet: pd.DataFrame, path: Path) -> None:
    write_workbook(sheet, path, "review", _WIDTHS, {"label": ["yes", "no", "unsure"], "comment": []}, frozen=4)
