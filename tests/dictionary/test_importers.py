import gzip
import json

import pytest

from phenokit import InputError
from phenokit.dictionary.importers import from_list, from_obo, from_scispacy, from_umls

# The ids are made up, and are no CUIs.
ATOMS = [
    ("X1", "ENG", "S", "SNOMEDCT_US", "Asthma (disorder)", "N"),
    ("X1", "ENG", "S", "MSH", '"Bronchial" asthma, NOS', "N"),
    ("X1", "ENG", "P", "MSH", "Asthma", "N"),
    ("X1", "ENG", "S", "MSH", "Obsolete asthma", "O"),
    ("X1", "SPA", "P", "MSHSPA", "Asma", "N"),
    ("X2", "ENG", "P", "RXNORM", "albuterol", "N"),
    ("X3", "ENG", "P", "MSH", "Acquired Immunodeficiency Syndrome", "N"),
    ("X3", "ENG", "S", "CHV", "aids", "N"),
    ("X3", "ENG", "S", "MSH", "AIDS", "N"),
    ("X4", "ENG", "P", "CST", "COUGH", "N"),
    ("X4", "ENG", "S", "MSH", "Cough", "N"),
    ("X4", "ENG", "S", "CHV", "was", "N"),
    ("X4", "ENG", "S", "CHV", "12", "N"),
]
TYPES = [
    ("X1", "T047", "Disease or Syndrome"),
    ("X2", "T109", "Organic Chemical"),
    ("X2", "T121", "Pharmacologic Substance"),
    ("X3", "T047", "Disease or Syndrome"),
    ("X4", "T184", "Sign or Symptom"),
]
OBO = r"""format-version: 1.2

[Term]
id: X:1
name: Skin finding

[Term]
id: X:2
name: Pruritus {source="a"} ! a comment
synonym: "The \"itch\"" EXACT layperson [PMID:1]
synonym: "Scratching" RELATED []
synonym: "Old itch" EXACT obsolete_synonym []
xref: UMLS:C0033774
is_a: X:1 ! Skin finding

[Term]
id: X:3
name: Nocturnal pruritus
exact_synonym: "Night itch" []
is_a: X:2

[Term]
id: X:4
name: obsolete Itch
is_obsolete: true

[Term]
id: X:5
name: Cough

[Typedef]
id: part_of
name: part of
"""


def by_concept(dictionary):
    return dictionary.terms.groupby("concept").term.agg(list).to_dict()


@pytest.fixture
def umls(tmp_path):
    meta = tmp_path / "META"
    meta.mkdir()
    atoms = "".join(
        f"{c}|{lat}|{ts}|L|PF|S|Y|A||||{sab}|PT|1|{text}|0|{off}||\n" for c, lat, ts, sab, text, off in ATOMS
    )
    (meta / "MRCONSO.RRF.gz").write_bytes(gzip.compress(atoms.encode()))
    (meta / "MRSTY.RRF").write_text("".join(f"{c}|{tui}|A1|{name}|AT||\r\n" for c, tui, name in TYPES))
    return tmp_path


def test_umls_strings_become_safe_terms(umls):
    dictionary = from_umls(umls)
    assert by_concept(dictionary) == {
        "X1": ["Asthma", '"Bronchial" asthma'],
        "X2": ["albuterol"],
        "X3": ["Acquired Immunodeficiency Syndrome", "AIDS"],
        "X4": ["Cough"],
    }
    assert dictionary.terms.term[dictionary.terms.case_sensitive].tolist() == ["AIDS"]
    assert dictionary.concepts.loc["X2"].tolist() == ["albuterol", "T109|T121", "T109|T121"]
    assert dictionary.groups.loc["T121"].tolist() == ["Pharmacologic Substance", "medication"]


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ({"cuis": "x2"}, ["X2"]),
        ({"semantic_types": ["disease or syndrome", "T121"]}, ["X1", "X2", "X3"]),
        ({"semantic_types": "T047", "cuis": ["X1", "X2"]}, ["X1"]),
        ({"sources": ["RXNORM", "CST"]}, ["X2", "X4"]),
        ({"languages": "SPA"}, ["X1"]),
    ],
)
def test_umls_choices(umls, choices, expected):
    assert list(from_umls(umls, group="mine", **choices).members("mine")) == expected


@pytest.mark.parametrize(
    "choices",
    [
        {"cuis": "X9"},
        {"semantic_types": "T999"},
        {"sources": "SNOMED"},
        {"languages": "english"},
        {"cuis": ["X1", "X2"], "sources": "MSH"},
    ],
)
def test_a_umls_choice_that_matches_nothing_is_refused(umls, choices):
    with pytest.raises(InputError, match="has no"):
        from_umls(umls, **choices)


def test_a_broken_umls_row_is_named(umls):
    with (umls / "META" / "MRSTY.RRF").open("a") as file:
        file.write("X5|T047\n")
    with pytest.raises(InputError, match=r"MRSTY\.RRF, line 6"):
        from_umls(umls)


def test_obo(tmp_path):
    path = tmp_path / "x.obo"
    path.write_text(OBO)
    assert by_concept(from_obo(path)) == {
        "X:1": ["Skin finding"],
        "X:2": ["Pruritus", 'The "itch"', "Scratching"],
        "X:3": ["Nocturnal pruritus", "Night itch"],
        "X:5": ["Cough"],
    }
    under = from_obo(path, roots=["X:2"], synonyms=["related"], use_cuis=True)
    assert by_concept(under) == {"C0033774": ["Pruritus", "Scratching"], "X:3": ["Nocturnal pruritus"]}
    assert under.members("X:2") == ("C0033774", "X:3")
    with pytest.raises(InputError, match="no current term 'X:4'"):
        from_obo(path, roots="X:4")


@pytest.mark.parametrize(
    "as_text", [lambda rows: json.dumps(rows, indent=1), lambda rows: "\n".join(map(json.dumps, rows))]
)
def test_scispacy_files(tmp_path, as_text):
    entities = [
        {"concept_id": "X1", "canonical_name": "Pruritus", "aliases": ["Itch", "pruritus"], "types": ["T184"]},
        {"concept_id": "X2", "canonical_name": "Aspirin", "aliases": [], "types": ["T121"], "definition": None},
    ]
    path = tmp_path / "kb.jsonl"
    path.write_text(as_text(entities))
    assert by_concept(from_scispacy(path)) == {"X1": ["Pruritus", "Itch"], "X2": ["Aspirin"]}
    assert by_concept(from_scispacy(path, semantic_types="T121")) == {"X2": ["Aspirin"]}


def test_a_scispacy_knowledge_base_in_memory():
    linking = pytest.importorskip("scispacy.linking_utils", reason="needs the scispacy extra")
    base = linking.KnowledgeBase([linking.Entity("X1", "Pruritus", ["Itch"]), linking.Entity("X2", "Cough", [])])
    assert by_concept(from_scispacy(base, cuis="X1")) == {"X1": ["Pruritus", "Itch"]}


@pytest.mark.parametrize(
    "text",
    [
        "asthma|C0004096\nB12|LOCAL:b12\n",
        "\ufeffTerm|CUI\r\n\r\n asthma | c0004096 \r\nB12|LOCAL:b12|\r\n",
        '"asthma"|"C0004096"\n"B12"|"LOCAL:b12"',
        "C0004096|asthma\nLOCAL:b12|B12",
        "// made for cTAKES\n# CUI|TUI|text\nC0004096|T047|asthma|Asthma\nLOCAL:b12||B12\n",
        "CUI|TUI|text\nC0004096|47|asthma\nLOCAL:b12|T121|B12\n",
    ],
)
def test_lists(tmp_path, text):
    (tmp_path / "list.txt").write_text(text, encoding="utf-8")
    assert by_concept(from_list(tmp_path / "list.txt")) == {"C0004096": ["asthma"], "LOCAL:b12": ["B12"]}


@pytest.mark.parametrize(
    ("importer", "text"),
    [
        (from_list, "asthma|C0004096\n\nitch"),
        (from_list, "asthma|C0004096\nitch|C0033774\nC0033774|pruritus"),
        (from_list, "C0004096|T047|asthma\n\nC0033774|itch|Pruritus"),
        (from_obo, "[Term]\nid: X:1\nsynonym: itch EXACT []"),
        (from_scispacy, '{"concept_id": "X", "canonical_name": "itch", "aliases": []}\n\n{"concept_id": "Y"}'),
    ],
)
def test_a_broken_line_is_named(tmp_path, importer, text):
    (tmp_path / "file.txt").write_text(text)
    with pytest.raises(InputError, match=r"file\.txt, line 3"):
        importer(tmp_path / "file.txt")
