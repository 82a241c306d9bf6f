import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest

from phenokit import InputError, PhenokitWarning
from phenokit.evaluation import load_labels, sample_charts
from phenokit.review import write_review


@pytest.fixture
def charts(clinic):
    return sample_charts(clinic.probabilities, 60).sort_values("probability")


def fill(path, answer):
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        row[3].value = answer(row[1].value)
    book.save(path)


def test_the_sheet_has_the_evidence_and_hides_the_score(clinic, charts, tmp_path):
    write_review(tmp_path / "review.xlsx", charts, clinic.evidence, clinic.model)
    sheet = pd.read_excel(tmp_path / "review.xlsx", dtype=str).set_index("patient_id")
    assert list(sheet) == ["chart", "phenotype", "label", "comment", "record", "codes", "notes", "related"]
    assert sheet["label"].isna().all()
    assert (
        abs(clinic.probabilities.loc[sheet.index, clinic.name].reset_index(drop=True).corr(pd.Series(range(60)))) < 0.4
    )
    assert sheet.loc["007", "codes"] == "ICD10CM:J45.9 Other and unspecified asthma: 4 days, 2010-03-04 to 2013-03-04"
    assert sheet.loc["007", "notes"].splitlines()[1:] == ["2010-03-04 Mother has asthma.", "2011-03-04 No asthma."]
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "review.xlsx").active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}


def test_scores_on_request(charts, tmp_path):
    write_review(tmp_path / "review.csv", charts, show_scores=True)
    assert sorted(pd.read_csv(tmp_path / "review.csv")["probability"]) == pytest.approx(charts["probability"].tolist())


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_ids_and_labels_survive_libreoffice(clinic, charts, tmp_path):
    def save_as(ending, path):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", ending, "--outdir", tmp_path, path]
        subprocess.run(command, check=True, capture_output=True)

    truth = clinic.labels[clinic.name]
    write_review(tmp_path / "review.xlsx", charts, clinic.evidence)
    fill(tmp_path / "review.xlsx", lambda patient: "Yes" if truth[patient] else 0)
    save_as("csv", tmp_path / "review.xlsx")
    assert set(pd.read_csv(tmp_path / "review.csv", dtype=str)["patient_id"]) == set(truth.index)
    # Opening the CSV file turns 007 into 7, and rounds the long id.
    save_as("ods", tmp_path / "review.csv")
    assert load_labels(tmp_path / "review.ods").set_index("patient_id")["label"].to_dict() == truth.to_dict()


def test_a_sorted_partly_filled_csv_sheet_with_ruined_ids(clinic, tmp_path):
    charts = sample_charts(clinic.probabilities, 24)
    write_review(tmp_path / "review.csv", charts)
    sheet = pd.read_csv(tmp_path / "review.csv", dtype=str).assign(label=["unsure"] + ["no"] * 23, patient_id="1.2E+18")
    sheet[:-1][::-1].to_csv(tmp_path / "done.csv", sep=";", index=False, encoding="utf-8-sig")
    with pytest.warns(PhenokitWarning, match="2 of 24 charts"):
        labels = load_labels(tmp_path / "done.csv")
    assert len(set(labels["patient_id"]) & set(charts["patient_id"])) == 22
    assert labels["weight"].sum() == pytest.approx(60)


def test_a_csv_sheet_protects_ids_that_a_spreadsheet_would_change(charts, tmp_path):
    write_review(tmp_path / "review.csv", charts)
    written = set(pd.read_csv(tmp_path / "review.csv", dtype=str)["patient_id"])
    assert {"'007", "'1234567890123456789", "'=1+1", "'1-2", "'1E5", "patient000"} <= written


def test_a_review_is_not_overwritten_or_read_with_another_key(clinic, charts, tmp_path):
    key = write_review(tmp_path / "a" / "review.xlsx", charts)
    other = write_review(tmp_path / "b" / "review.xlsx", sample_charts(clinic.probabilities, 20))
    with pytest.raises(InputError, match="there already"):
        write_review(tmp_path / "a" / "review.xlsx", charts)
    with pytest.raises(InputError, match="no labels yet"):
        load_labels(tmp_path / "a" / "review.xlsx", key=key)
    fill(tmp_path / "a" / "review.xlsx", lambda _: "no")
    with pytest.raises(InputError, match="was not found"):
        load_labels(tmp_path / "a" / "review.xlsx", key=other)


def test_two_reviewers_share_one_sheet_but_two_draws_do_not_mix(clinic, tmp_path):
    for seed, name in enumerate(["review.csv", "other.csv"]):
        write_review(tmp_path / name, sample_charts(clinic.probabilities, 24, random_state=seed))
        pd.read_csv(tmp_path / name, dtype=str).assign(label="no").to_csv(tmp_path / name, index=False)
    sheet = pd.read_csv(tmp_path / "review.csv", dtype=str)
    sheet[:10].to_csv(tmp_path / "a.csv", index=False)
    sheet.assign(label=[""] * 10 + ["no"] * 14).to_csv(tmp_path / "b.csv", index=False)
    assert load_labels([tmp_path / "a.csv", tmp_path / "b.csv"]).equals(load_labels(tmp_path / "review.csv"))
    with pytest.raises(InputError, match="two draws"):
        load_labels([tmp_path / "review.csv", tmp_path / "other.csv"])


def test_a_sheet_sorted_without_its_chart_column_is_refused(charts, tmp_path):
    write_review(tmp_path / "review.csv", charts)
    sheet = pd.read_csv(tmp_path / "review.csv", dtype=str).assign(label="no")
    sheet.sort_values("patient_id").assign(chart=sheet["chart"].array).to_csv(tmp_path / "review.csv", index=False)
    with pytest.raises(InputError, match="another patient"):
        load_labels(tmp_path / "review.csv")
