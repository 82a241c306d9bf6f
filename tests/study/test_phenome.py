import pandas as pd
import pytest

import phenokit as pk
from phenokit.study import Study

MAP = pd.DataFrame(
    [
        ("G70.00", "358.1", "Myasthenia gravis"),
        ("G70.9", "358", "Myoneural disorders"),
        ("I10", "401", "Hypertension"),
        ("I27.20", "415", "Pulmonary hypertension"),
        ("R69", "999", "Other ill-defined conditions"),
    ],
    columns=["code", "phecode", "description"],
).assign(flag=10, rollup=1)
TEXTS = ["Myasthenia gravis is stable.", "No myasthenia gravis. High blood pressure.", "Feels well."]
CODES = pd.DataFrame(
    [(str(n), f"2020-01-0{day + 1}", "ICD10CM", MAP.code[n % 5]) for n in range(60) for day in range(n % 3 + 1)],
    columns=["patient_id", "date", "system", "code"],
)
NOTES = pd.DataFrame(
    {"patient_id": str(n), "note_id": str(n), "date": "2020-01-01", "text": TEXTS[n % 3]} for n in range(60)
)


def test_notes_and_a_map_give_note_surrogates_that_roll_up():
    features, phenotypes = pk.build_phenome(MAP, codes=CODES, notes=NOTES, min_patients=5)
    counts = {p.name: features.to_frame().loc[["0", "1", "2"], list(p.nlp)].sum(axis=1).tolist() for p in phenotypes}
    assert counts == {"358": [1, 0, 0], "358.1": [1, 0, 0], "401": [0, 1, 0], "415": [0, 0, 0], "999": [0, 0, 0]}
    assert [p.name for p in phenotypes if not p.nlp] == ["415", "999"]
    assert not any(p.nlp for p in pk.build_phenome(MAP, codes=CODES, notes=NOTES, min_patients=5, terms=False)[1])


def test_another_dictionary_keeps_its_mentions_and_lends_its_concept():
    own = pd.DataFrame({"concept": ["LOCAL:htn"], "term": ["hypertension"]})
    merged = pk.PhecodeMap.load(MAP).dictionary(own)
    notes = NOTES[:1].assign(text="Essential hypertension.")
    assert pk.Annotator(merged).annotate(notes).concept.tolist() == ["LOCAL:htn"]
    assert "LOCAL:htn" in merged.members("PHECODE:401")
    assert pk.PhecodeMap.load(MAP).dictionary(merged) is merged


@pytest.mark.filterwarnings("ignore::phenokit.PhenokitWarning")
def test_a_run_says_which_phecodes_have_codes_only(tmp_path):
    for name, table in {"map": MAP, "codes": CODES, "notes": NOTES}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    text = 'notes = "notes.csv"\ncodes = "codes.csv"\nmodels = "MAP"\n[phecodes]\nmap = "map.csv"\nmin_patients = 5\n'
    (path := tmp_path / "study.toml").write_text(text)
    said = []
    study = Study.load(path).run(said.append)
    assert "Codes only, because no mention of their terms counts: '415'" in "\n".join(said)
    table = pd.read_csv(study.out / "phecodes.csv", dtype=str).set_index("phecode")
    assert table.index[table.surrogates == "codes and notes"].tolist() == ["358", "358.1", "401"]
    assert "high blood pressure" in table.terms["401"].split("|")
    assert [p.name for p in Study.load(path).phenotypes if p.nlp] == ["358", "358.1", "401"]

    path.write_text(text + "terms = false\n")
    assert not any(p.nlp for p in Study.load(path).run().phenotypes)
    assert not (study.out / "phecodes.csv").exists()
