from phenokit.study.file import read_study_file
from phenokit.study.inputs import left_unread, open_tables


def told(folder, study, files):
    for name, text in {"study.toml": study, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    file = read_study_file(path := folder / "study.toml")
    return list(left_unread(path, file, open_tables(path, file)))


def test_every_file_that_is_not_read_is_named(tmp_path):
    files = {f"site/table_{letter}.csv": "a,b\n1,2\n" for letter in "abcdefg"}
    files["site/conditions.csv"] = "START,PATIENT,CODE\n2020-03-25,a,24079001\n"
    (line,) = told(tmp_path, 'export = "site"', files)
    assert [name for name in files if name.removeprefix("site/") not in line] == ["site/conditions.csv"]


def test_a_sex_beside_the_codes_is_named(tmp_path):
    files = {"c.csv": "patient_id,date,code,Gender\na,2020-03-25,I10,F\n"}
    assert "give that file as patients too" in told(tmp_path, 'codes = "c.csv"', files)[0]
    assert told(tmp_path, 'codes = "c.csv"\npatients = "c.csv"', files) == []
