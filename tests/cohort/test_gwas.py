import gzip
import re
import shutil
import subprocess
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenokit import InputError, PhenokitWarning
from phenokit import cohort as cohorts
from phenokit.cohort import read_cohort, write_cohort
from phenokit.io.tables.writing import guarded, unguarded

export_gwas = partial(cohorts.export_gwas, min_cases=1)
COHORT = pd.DataFrame(
    {
        "patient_id": ["007", "-9223372036854775807", "c", "d"],
        "phenotype": "type 2-diabetes",
        "status": ["case", "control", "excluded", "excluded"],
        "reason": ["", "", "between thresholds", "other sex"],
        "probability": [0.95, 0.0, 0.6, 0.0],
    }
)


def lines(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("tool", "header", "values"),
    [
        ("plink2", ["#FID", "IID"], "2 1 NA NA"),
        ("regenie", ["FID", "IID"], "1 0 NA NA"),
        ("saige", ["IID"], "1 0 NA NA"),
    ],
)
def test_each_tools_coding(tmp_path, tool, header, values):
    done = export_gwas(COHORT, tmp_path / "p.tsv", tool=tool)
    rows = [[patient] * len(header) + [v] for patient, v in zip(COHORT["patient_id"], values.split(), strict=True)]
    assert lines(tmp_path / "p.tsv") == [[*header, "type_2_diabetes"], *rows]
    assert done.phenotypes.iloc[0].tolist() == ["type_2_diabetes", 1, 1, 2]
    assert (tmp_path / "p.tsv").stat().st_mode & 0o077 == 0


def test_probabilities_an_id_map_and_covariates(tmp_path):
    (tmp_path / "ids.csv").write_text("Patient_ID,iid\nd,S4\n007,S1\nc,S3\nstranger,S9\n")
    extra = pd.DataFrame({"patient_id": ["c", "007"], "PC1": [-0.5, None]})
    options = {"tool": "saige", "probability": True, "id_map": tmp_path / "ids.csv", "covariates": extra}
    done = export_gwas(COHORT.assign(phenotype="250.2"), tmp_path / "p.tsv", **options)
    expected = [["IID", "X250.2", "PC1"], ["S1", "0.95", "NA"], ["S3", "0.6", "-0.5"], ["S4", "NA", "NA"]]
    assert lines(tmp_path / "p.tsv") == expected
    assert (done.samples, done.unmapped) == (3, 1)


@pytest.mark.parametrize(
    ("table", "id_map", "message"),
    [
        (pd.DataFrame({"x": [0.3]}), None, "holds probabilities"),
        (pd.DataFrame({"x": [1, 2]}), None, "outside 0 to 1"),
        (pd.DataFrame({"a b": [1, 0], "a-b": [1, 0]}), None, "share the name"),
        (pd.DataFrame({"x": [1]}, ["a b"]), None, "hold a space"),
        (pd.concat([COHORT, COHORT]), None, "twice"),
        (COHORT, {"patient_id": ["7", "c"], "IID": ["a", "b"]}, "leading zeros"),
        (COHORT, {"patient_id": ["z"], "IID": ["a"]}, "none of the cohort"),
        (COHORT, {"patient_id": ["c", "d"], "IID": ["a", "a"]}, "repeats an earlier IID"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, table, id_map, message):
    with pytest.raises(InputError, match=message):
        export_gwas(table, tmp_path / "p.tsv", tool="regenie", id_map=id_map and pd.DataFrame(id_map))
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_plink2_reads_the_same_counts(tmp_path):
    def plink2(*arguments):
        command = ["plink2", "--threads", "1", "--memory", "640", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    plink2("--dummy", "300", "20", "--seed", "1", "--make-bed", "--out", "dummy")
    fam = pd.read_csv(tmp_path / "dummy.fam", sep="\t", header=None, dtype=str)
    patients = [f"{number:05}" for number in range(320)]
    id_map = pd.DataFrame({"patient_id": patients[:300], "FID": fam[0], "IID": fam[1]})
    status = np.random.default_rng(0).choice(["case", "control", "excluded"], 320, p=[0.25, 0.6, 0.15])
    cohort = pd.DataFrame({"patient_id": patients, "phenotype": "250.2", "status": status})
    use = ["--bfile", "dummy", "--no-psam-pheno", "--pheno", "p.tsv", "--glm", "allow-no-covars"]

    done = export_gwas(cohort[::-1], tmp_path / "p.tsv", tool="plink2", id_map=id_map)
    counts = re.search(r"1 binary phenotype loaded \((\d+) cases, (\d+) controls\)", plink2(*use)).groups()
    expected = [(status[:300] == word).sum() for word in ("case", "control")]
    assert list(map(int, counts)) == expected == done.phenotypes.loc["250.2", ["cases", "controls"]].tolist()

    certain = cohort.assign(probability=(status == "case") * 1.0)
    export_gwas(certain, tmp_path / "p.tsv", tool="plink2", id_map=id_map, probability=True)
    assert f"1 quantitative phenotype loaded ({sum(expected)} values)" in plink2(*use)


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.parquet"])
def test_a_cohort_survives_its_file(tmp_path, name):
    cohort = COHORT.assign(patient_id=["007", "-9223372036854775807", "=1+1", 'a,"b'], phenotype="@x")
    write_cohort(cohort.astype({"phenotype": "category"}), tmp_path / name)
    assert read_cohort(tmp_path / name).to_numpy().tolist() == cohort.to_numpy().tolist()


@given(st.text("=+-@'1a \t\r", max_size=5))
def test_guarded_text_is_no_formula_and_comes_back(text):
    cell = guarded(pa.array([text]))
    start = cell[0].as_py().lstrip()
    assert not start.startswith(tuple("=+-@")) or re.fullmatch(r"-\d*", start)
    assert unguarded(cell)[0].as_py() == text


def test_a_cohort_file_of_several_blocks(tmp_path):
    cohort = pd.DataFrame({"patient_id": np.arange(300_000).astype(str), "phenotype": "x" * 60, "status": "case"})
    (tmp_path / "cohort.csv").write_text(cohort.assign(probability=0.5).to_csv(index=False).rstrip())
    done = export_gwas(read_cohort(tmp_path / "cohort.csv"), tmp_path / "p.tsv", tool="regenie", probability=True)
    assert done.samples == 300_000
    assert lines(tmp_path / "p.tsv")[-1] == ["299999", "299999", "0.5"]


def test_a_phenotype_that_nobody_has_a_value_for_is_left_out(tmp_path):
    unfitted = COHORT.assign(phenotype="rare", status="excluded")
    with pytest.warns(PhenokitWarning, match="'rare'"):
        done = export_gwas(pd.concat([unfitted, COHORT]), tmp_path / "p.tsv.gz", tool="regenie")
    assert gzip.decompress((tmp_path / "p.tsv.gz").read_bytes()).startswith(b"FID\tIID\ttype_2_diabetes\n007\t007\t1\n")
    assert done.phenotypes.index.tolist() == ["type 2-diabetes"]
    with pytest.raises(InputError, match="nothing to export"):
        export_gwas(unfitted, tmp_path / "p.tsv", tool="regenie")


@pytest.mark.parametrize("name", ["cohort.csv", "cohort.parquet"])
def test_one_phenotype_of_a_cohort_file(tmp_path, name, monkeypatch):
    monkeypatch.setattr("phenokit.io.tables.writing._ROWS_AT_ONCE", 3)
    monkeypatch.setattr("phenokit.cohort.gwas._CELLS_AT_ONCE", 3)
    cohort = pd.concat([COHORT.assign(phenotype="a", status="case"), COHORT]).astype({"phenotype": "category"})
    write_cohort(cohort, tmp_path / name)
    export_gwas(read_cohort(tmp_path / name, ["type 2-diabetes"], brief=True), tmp_path / "p.tsv", tool="saige")
    assert lines(tmp_path / "p.tsv")[1:] == [["007", "1"], ["-9223372036854775807", "0"], ["c", "NA"], ["d", "NA"]]
    with pytest.raises(InputError, match="no phenotype 'b'"):
        read_cohort(tmp_path / name, ["b"])


def test_small_traits_are_left_out_and_named(tmp_path):
    cases = {"gout": 10, "lupus": 9, "rabies": 0, "born": 30}
    table = pd.DataFrame({name: [1] * count + [0] * (30 - count) for name, count in cases.items()})
    table.index = [f"p{number}" for number in range(30)]
    with pytest.warns(UserWarning, match="'lupus', 'rabies', with fewer than 10 cases; 'born', with no controls"):
        done = cohorts.export_gwas(table, tmp_path / "p.tsv", tool="regenie")
    assert (lines(tmp_path / "p.tsv")[0], list(done.left_out)) == (["FID", "IID", "gout"], ["lupus", "rabies", "born"])
    genotyped = pd.DataFrame({"patient_id": table.index[1:], "IID": table.index[1:]})
    with pytest.raises(InputError, match=r"'gout'.*--min-cases"):
        cohorts.export_gwas(table, tmp_path / "p.tsv", tool="saige", id_map=genotyped)


def test_a_saved_cohort_with_a_placeholder_for_a_patient_opens_and_exports_the_others(tmp_path):
    write_cohort(COHORT.replace({"patient_id": {"c": "NA"}}), tmp_path / "cohort.csv")
    cohort = read_cohort(tmp_path / "cohort.csv")
    assert cohort["patient_id"].tolist()[2] == "NA"
    with pytest.warns(PhenokitWarning, match="'NA' stood for a missing patient id"):
        export_gwas(cohort, tmp_path / "out.tsv", tool="saige")
    assert lines(tmp_path / "out.tsv")[1:] == [["007", "1"], ["-9223372036854775807", "0"], ["d", "NA"]]
