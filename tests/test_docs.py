import re
import runpy
import sys
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

import phenokit as pk
from phenokit.simulate.hospital import simulate_hospital

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run_python(page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)
    return names


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme_gives_good_probabilities_from_python_and_from_its_study_file():
    hospital = simulate_hospital(patients=500)
    hospital.notes.to_csv("notes.csv", index=False)
    hospital.codes.to_csv("codes.csv", index=False)
    probabilities = run_python(PAGES[0])["probabilities"]
    assert roc_auc_score(hospital.truth["asthma"], probabilities.loc[hospital.truth.index, "asthma"]) > 0.9
    Path("study.toml").write_text(blocks(PAGES[0], "toml")[0])
    study = pk.Study.load("study.toml").run()
    assert study.probabilities.to_numpy() == pytest.approx(probabilities.to_numpy(), abs=1e-3)


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_of_each_page_runs(page):
    assert run_python(page).keys() - {"__builtins__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_study_files_are_valid(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    # The TOML in the developers' page is an export layout.
    for block in blocks(page, "toml") if page.name != "development.md" else []:
        Path("study.toml").write_text(block)
        assert pk.Study.load("study.toml").settings


def test_the_main_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "out"])
    runpy.run_path(str(ROOT / "examples" / "notes_to_probabilities.py"))
    aucs = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(aucs) == 6
    assert min(aucs) > 0.75


def test_every_public_name_is_documented():
    assert [name for name in pk.__all__ if not getattr(pk, name).__doc__] == []
