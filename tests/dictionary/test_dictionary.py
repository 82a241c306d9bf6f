import gzip
import json
import pickle

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenokit import InputError
from phenokit.dictionary import Dictionary, Phenotype, check

GOUT = {
    "terms": "concept,term,evidence\nLOCAL:gout,gout,\nLOCAL:gout,GA,uric acid | tophus\nLOCAL:nsaid,nsaid,\n",
    "concepts": "concept,name,group\nLOCAL:gout,Gout,gout\nLOCAL:nsaid,NSAID,drug\n",
    "groups": "group,name,kind\ngout,Gout,\ndrug,Drugs,Medication\n",
    "codes": "code_set,system,code\ngout,ICD-10,m10.*\ngout,icd9,2749\nother,ICD10CM,M1*\n",
    "phenotypes": "phenotype,code_set,group,filter,sex,exclude\ngout,gout,gout|drug,ICD + NLP,M,other\n",
    "spelling": "word,correction\nGowt,gout\ngoute,\n",
    "attributes": "attribute,value,term,groups\nsite,toe,big toe,gout\n",
}


def write(folder, **changes):
    folder.mkdir(exist_ok=True)
    for name, text in (GOUT | changes).items():
        (folder / f"{name}.csv").write_text(text)
    return folder


def terms(*rows, columns=("concept", "term")):
    return pd.DataFrame(rows, columns=list(columns))


def test_a_folder_gives_resolved_phenotypes(tmp_path):
    dictionary = Dictionary.load(write(tmp_path))
    assert dictionary.phenotypes == [
        Phenotype(
            "gout",
            icd=["ICD10CM:M10*", "ICD9CM:274.9"],
            nlp=["LOCAL:gout", "LOCAL:nsaid"],
            filter="icd+nlp",
            sex="male",
            exclude="ICD10CM:M1*",
        )
    ]
    assert dictionary.terms.evidence.tolist() == ["", "uric acid|tophus", ""]
    assert dictionary.groups.kind.to_dict() == {"gout": "finding", "drug": "medication"}
    assert dictionary.spelling.values.tolist() == [["gowt", "gout"], ["goute", ""]]


def test_terms_and_ids_stay_text(tmp_path):
    path = tmp_path / "terms.csv.gz"
    path.write_bytes(gzip.compress(b"concept,term\n007,NA\n007,null\n1e5,None\nNA,nan\nN/A,TRUE\n"))
    loaded = Dictionary.load(path).terms
    assert loaded.term.tolist() == ["NA", "null", "None", "nan", "TRUE"]
    assert loaded.concept.tolist() == ["007", "007", "1e5", "NA", "N/A"]


@pytest.mark.parametrize(
    ("term", "expected"),
    [("AD", True), ("T1DM", True), ("TIAs", True), ("ECZEMA", False), ("Rash", False), ("IgE", False), ("ad", False)],
)
def test_short_capitals_are_abbreviations(term, expected):
    assert Dictionary.load(terms(("a", term), ("b", "itch"))).terms.case_sensitive[0] == expected


def test_a_list_typed_in_capitals_has_words():
    shouted = Dictionary.load(terms(("a", "RASH"), ("b", "ECZEMA"), ("b", "AD")))
    assert shouted.terms.case_sensitive.tolist() == [False, False, True]


def test_case_can_be_set():
    table = terms(("a", "COPD", "no"), ("b", "Parkinson", "Yes"), columns=["concept", "term", "case_sensitive"])
    assert Dictionary.load(table).terms.case_sensitive.tolist() == [False, True]


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("terms", ",podagra,", "concept is empty"),
        ("terms", "LOCAL:gout,,x", "term is empty"),
        ("terms", "LOCAL:gout,??,", "no letter or digit"),
        ("terms", "LOCAL:gout,gout|podagra,", "row of its own"),
        ("terms", "LOCAL:guot,podagra,", "'LOCAL:guot' is not in the concepts file"),
        ("terms", "HU,podagra,", "utilization"),
        ("concepts", "LOCAL:tophus,Tophus,gout", "has no term"),
        ("concepts", "LOCAL:gout,Podagra,gout", "'Podagra' here and 'Gout'"),
        ("concepts", "LOCAL:gout,Gout,guot", "not in the groups file"),
        ("codes", "Gout,ICD9CM,274.0", "also written 'gout'"),
        ("codes", "gout,ICD9CM,42", "dropped zeros"),
        ("codes", "gout,ICD9CM,M10.9", "not an ICD9CM code"),
        ("codes", "gout,ICD9CM,250.*1", "only at the end"),
        ("codes", "gout,ICD,274.9", "ICD9CM or ICD10CM"),
        ("phenotypes", "gout,gout,,,,", "defined twice"),
        ("phenotypes", "x,guot,,,,", "'guot', in the column code_set"),
        ("phenotypes", "x,,gout|guot,,,", "'guot', in the column group"),
        ("phenotypes", "x,gout,,nlp,,", "filter is 'nlp'"),
        ("phenotypes", "x,,,icd,,", "needs a code_set"),
        ("spelling", "gowt,goat", "another correction"),
        ("spelling", "big to,toe", "not a single word"),
        ("attributes", "colour,red,red,", "attribute is 'colour'"),
    ],
)
def test_errors_name_the_file_and_row(tmp_path, name, row, message):
    with pytest.raises(InputError, match=message) as caught:
        Dictionary.load(write(tmp_path, **{name: GOUT[name] + row + "\n"}))
    assert f"{name}.csv, row {len(GOUT[name].splitlines()) + 1}:" in str(caught.value)


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no dictionary 'astma'.*'asthma'"):
        Dictionary.load("astma")
    with pytest.raises(InputError, match=r"no terms\.csv"):
        Dictionary.load(tmp_path)
    with pytest.raises(InputError, match="has no terms"):
        Dictionary.load(terms())


def test_an_output_folder_does_not_hide_a_bundled_name(tmp_path, monkeypatch):
    (tmp_path / "asthma").mkdir()
    (tmp_path / "asthma" / "codes.csv").write_text("patient_id,code\n1,J45\n")
    monkeypatch.chdir(tmp_path)
    assert Dictionary.load("asthma").phenotypes[0].name == "asthma"


def test_merging_unites_groups_and_takes_no_mention_away():
    columns = ["concept", "term", "group", "evidence"]
    first = terms(("a", "AD", "skin", "rash"), ("b", "MS", "brain", "mri"), columns=columns)
    second = terms(("a", "AD", "atopy", "itch"), ("b", "MS", "brain", ""), columns=columns)
    merged = Dictionary.load(Dictionary.load(first), second)
    assert merged.terms[["term", "evidence"]].values.tolist() == [["AD", "rash|itch"], ["MS", ""]]
    assert merged.members("skin") == merged.members("atopy") == ("a",)
    assert merged.membership.values.tolist() == [["a", "skin"], ["a", "atopy"], ["b", "brain"]]


def test_a_site_changes_a_bundled_dictionary_without_copying_it(tmp_path):
    (tmp_path / "phenotypes.csv").write_text("phenotype,code_set,group,filter\nasthma,asthma,asthma,icd+nlp\n")
    (tmp_path / "spelling.csv").write_text("word,correction\nazma,asthma\n")
    merged = Dictionary.load("asthma", tmp_path)
    assert [phenotype.filter for phenotype in merged.phenotypes] == ["icd+nlp"]
    assert merged.fingerprint != Dictionary.load("asthma").fingerprint


def test_saving_and_pickling_keep_everything(tmp_path):
    dictionary = Dictionary.load(write(tmp_path / "gout"), terms(("x", "=SUM(A1)"), ("x", "+ve test")))
    for copy in (Dictionary.load(dictionary.save(tmp_path / "saved")), pickle.loads(pickle.dumps(dictionary))):
        assert (copy.fingerprint, copy.phenotypes) == (dictionary.fingerprint, dictionary.phenotypes)
    assert ",=SUM" not in (tmp_path / "saved" / "terms.csv").read_text()


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="|"), max_size=8), min_size=1)
)
def test_any_term_survives_saving(tmp_path_factory, texts):
    dictionary = Dictionary.load(terms(*[("c", f"{text}a{text}") for text in texts]))
    assert Dictionary.load(dictionary.save(tmp_path_factory.mktemp("saved"))).terms.equals(dictionary.terms)


def test_check_names_the_rows_of_doubtful_terms(tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text(
        "concept,term,evidence\n"
        "a,dry eye,\na,Dry-Eyes,\n"
        "b,xerosis,\nc,Xerosis,\n"
        "d,RA,joint\ne,RA,atrium\n"
        "f,cold,\ng,ALL,\nh,MS,\ni,fall,tripped\n"
    )
    assert check(path)[["problem", "row"]].values.tolist() == [
        ["duplicate", 3],
        ["ambiguous", 4],
        ["ambiguous", 5],
        ["everyday word", 8],
        ["everyday word", 9],
        ["short abbreviation", 10],
    ]


def test_a_saved_dictionary_says_its_format(tmp_path):
    dictionary = Dictionary.load("atopic_dermatitis")
    state = json.loads(json.dumps(dictionary.to_state()))
    assert Dictionary.from_state(state, "state").fingerprint == dictionary.fingerprint
    file = dictionary.save(tmp_path / "saved") / "format.json"
    assert json.loads(file.read_text()) == {"format": "phenokit.dictionary", "version": 1}
    for content, message in [('{"format": "phenokit.dictionary", "version": 99}', "Upgrade"), ("{", "damaged")]:
        file.write_text(content)
        with pytest.raises(InputError, match=message):
            Dictionary.load(file.parent)
