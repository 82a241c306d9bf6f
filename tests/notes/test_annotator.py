import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.core.schema import FLAGS, MENTIONS, NOTES
from phenokit.notes import annotator as annotator_module
from phenokit.notes.context import assertion
from phenokit.notes.corrections import list_corrections
from phenokit.notes.match import lexicon

TERMS = pd.DataFrame(
    [
        ("eczema", "eczema", ""),
        ("eczema", "atopic dermatitis", ""),
        ("eczema", "AD", "flexural|topical steroids"),
        ("alzheimer", "AD", "donepezil|memory"),
        ("dermatitis", "dermatitis", ""),
        ("pain", "pain", ""),
        ("back_pain", "low back pain", ""),
        ("syndrome", "back pain syndrome of athletes", ""),
        ("crohn", "Crohn's disease", ""),
        ("rash", "rash", ""),
        ("seizure", "seizures", ""),
        ("headache", "cough headache", ""),
        ("hypertension", "hypertension", ""),
        ("nonunion", "non-union", ""),
        ("edema", "edema", ""),
        ("sjogren", "Sjögren syndrome", ""),
        ("diabetes", "type 2 diabetes", ""),
        ("uti", "UTI", ""),
        ("septal_defect", "ASD", ""),
        ("autism", "ASD", ""),
        ("cold_virus", "cold", ""),
        ("cold_feeling", "cold", ""),
        ("aids", "AIDS", ""),
        ("family", "family history", ""),
    ],
    columns=["concept", "term", "evidence"],
).assign(concept=lambda terms: "LOCAL:" + terms.concept)

PIECES = [*TERMS.term, "no", "denies", "mother", "has", "history", "of", "if", "possible", "but", "and", "was"]
PIECES += ["absent", "Plan", "FH", "excema", "n't", "'s"]
PIECES += [*".,:;-?()[]+•x1", " ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\u00a0", "😀", "é", "’"]
TEXTS = st.lists(st.one_of(st.sampled_from(PIECES), st.sampled_from(PIECES).map(" {} ".format), st.text(max_size=3)))
TEXTS = TEXTS.map("".join)


@pytest.fixture(scope="module")
def annotator():
    return pk.Annotator(TERMS)


def batch(texts):
    rows = [{"patient_id": "p", "note_id": str(number), "text": text} for number, text in enumerate(texts)]
    return pa.RecordBatch.from_pylist(rows, NOTES)


def mentions(annotator, *texts):
    return annotator.annotate_batch(batch(texts)).to_pylist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Atopic dermatitis", [("Atopic dermatitis", "eczema")]),
        ("severe atopic\r\n  dermatitis", [("atopic\r\n  dermatitis", "eczema")]),
        ("atopic-dermatitis", [("atopic-dermatitis", "eczema")]),
        ("atopic\n\ndermatitis", [("dermatitis", "dermatitis")]),
        ("atopic. Dermatitis", [("Dermatitis", "dermatitis")]),
        ("low back pain syndrome of athletes", [("back pain syndrome of athletes", "syndrome")]),
        ("low back pain syndrome", [("low back pain", "back_pain")]),
        ("Crohn’s disease, Crohns disease", [("Crohn’s disease", "crohn"), ("Crohns disease", "crohn")]),
        ("Crohn disease", [("Crohn disease", "crohn")]),
        ("rashes and a seizure", [("rashes", "rash"), ("seizure", "seizure")]),
        ("crash, painful", []),
        ("Symptoms\nCough\nHeadache", []),
        ("hyper-\ntension", [("hyper-\ntension", "hypertension")]),
        ("nonunion, non union", [("nonunion", "nonunion"), ("non union", "nonunion")]),
        ("oedema", [("oedema", "edema")]),
        ("Sjogren's syndrome", [("Sjogren's syndrome", "sjogren")]),
        ("type2 diabetes, type 1 diabetes", [("type2 diabetes", "diabetes")]),
        ("rashx3d", [("rash", "rash")]),
        ("ec\u00adzema", [("ec\u00adzema", "eczema")]),
        ("two UTIs, uti, Uti, UTI7", [("UTIs", "uti")]),
        ("hearing aids, first AID", []),
        ("AD with flexural plaques", [("AD", "eczema")]),
        ("AD, on donepezil", [("AD", "alzheimer")]),
        ("AD. Poor memory, on donepezil. Topical steroid.", [("AD", "alzheimer")]),
        ("AD, stable", []),
        ("flexural; diet ad lib", []),
        ("ASD", []),
    ],
)
def test_matching(annotator, text, expected):
    assert [(row["text"], row["concept"][6:]) for row in mentions(annotator, text)] == expected


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["type 2 diabetes"], "Type II diabetes, type I diabetes", ["Type II diabetes"]),
        (["stage IV cancer"], "stage-4 cancer, stage 3 cancer", ["stage-4 cancer"]),
        (["IV fluids", "1 cell"], "4 fluids, I cell", []),
        (["diabetes type 1"], "diabetes, type I", ["diabetes, type I"]),
        (["diabetes, type II"], "diabetes type 2", ["diabetes type 2"]),
        (["C. difficile", "H pylori"], "C difficile, H. pylori", ["C difficile", "H. pylori"]),
        (["nausea and vomiting", "D & C"], "nausea & vomiting, D and C", ["nausea & vomiting", "D and C"]),
        (["eclampsia", "gout"], "pre-eclampsia, Pseudo-gout, post-eclampsia", ["eclampsia"]),
        (["pre-eclampsia", "eclampsia"], "pre-eclampsia", ["pre-eclampsia"]),
        (["influenza A", "influenza"], "influenza a week ago", ["influenza"]),
        (["influenza A"], "influenza A weeks ago, influenza a test", ["influenza A", "influenza a"]),
        (["pain, chest", "back pain"], "back pain, chest x-ray. Pain, chest", ["back pain", "Pain, chest"]),
        (["herpes type 2", "type 2 diabetes"], "herpes, type 2 diabetes", ["type 2 diabetes"]),
    ],
)
def test_variants_of_a_term_match_and_words_that_belong_elsewhere_do_not(terms, text, expected):
    annotator = pk.Annotator(pd.DataFrame({"concept": range(len(terms)), "term": terms}))
    assert [row["text"] for row in mentions(annotator, text)] == expected


def test_a_term_as_written_beats_the_variant_of_another():
    annotator = pk.Annotator(pd.DataFrame({"concept": ["roman", "arabic"], "term": ["factor II", "factor 2"]}))
    assert [row["concept"] for row in mentions(annotator, "factor 2, factor II")] == ["arabic", "roman"]


def test_evidence_counts_only_in_its_own_note(annotator):
    assert mentions(annotator, "flexural", "AD", "donepezil") == []


def test_a_shared_term_goes_to_the_first_concept_and_names_the_other(annotator):
    (row,) = mentions(annotator, "a cold")
    assert (row["concept"], row["alternatives"]) == ("LOCAL:cold_virus", "LOCAL:cold_feeling")


def test_every_column(annotator):
    text = "😀 Seen today.\nFAMILY HISTORY: No atopic dermatits. Fine."
    notes = pd.DataFrame({"patient_id": ["007"], "note_id": ["a"], "date": ["2200-01-31"], "text": [text]})
    frame = annotator.annotate(notes.assign(specialty="Dermatology"))
    assert list(frame.columns) == MENTIONS.names
    row = frame.iloc[-1]
    assert (row.patient_id, row.note_id, row.date, row.specialty) == (
        "007",
        "a",
        pd.Timestamp("2200-01-31"),
        "Dermatology",
    )
    assert (row.start, row.end, row.text, row.term, row.edits) == (33, 49, "atopic dermatits", "atopic dermatitis", 1)
    assert [flag for flag in FLAGS if row[flag]] == ["negated", "family", "historical"]
    assert row.cue == "negated: No | family: FAMILY HISTORY | historical: FAMILY HISTORY"
    assert row.section == "family_history"
    assert text[row.sentence_start : row.sentence_end] == "FAMILY HISTORY: No atopic dermatits."


def test_a_term_that_is_also_a_cue_stays_a_cue(annotator):
    assert mentions(annotator, "She has a family history of eczema.")[-1]["family"]


def test_spelling_can_be_switched_off():
    assert mentions(pk.Annotator(TERMS, spelling=False), "excema") == []


@pytest.mark.parametrize("texts", [[], [""], [None], [" \n"], ["nothing to find"]])
def test_no_mentions_give_an_empty_table(annotator, texts):
    table = annotator.annotate_batch(batch(texts))
    assert (table.num_rows, table.schema) == (0, MENTIONS)


def test_a_long_list_and_a_note_with_no_sentence_end(annotator):
    assert [row["negated"] for row in mentions(annotator, "Denies " + "rash, " * 150 + "or pain.")] == [True] * 151
    rows = mentions(annotator, "no rash but pain if mother has eczema " * 5_000)
    assert len(rows) == 15_000
    assert max(row["sentence_end"] - row["sentence_start"] for row in rows) < 2_500


@given(st.lists(TEXTS, max_size=6))
def test_offsets_hold_and_notes_do_not_affect_each_other(annotator, texts):
    together = mentions(annotator, *texts)
    for row in together:
        assert texts[int(row["note_id"])][row["start"] : row["end"]] == row["text"]
        assert row["sentence_start"] <= row["start"] < row["end"] <= row["sentence_end"]
    apart = [row | {"note_id": str(number)} for number, text in enumerate(texts) for row in mentions(annotator, text)]
    assert together == apart


@given(TEXTS)
def test_spacy_gives_the_same_mentions(annotator, text):
    doc = annotator.nlp(text)
    assert doc.text == text
    found = [(e.start_char, e.end_char, e.label_, *(e._.get(f"is_{flag}") for flag in FLAGS)) for e in doc.ents]
    assert found == [
        (r["start"], r["end"], r["concept"], *(r[flag] for flag in FLAGS)) for r in mentions(annotator, text)
    ]


def test_forgetting_and_chunking_change_nothing(annotator, monkeypatch):
    texts = [f"No rash but {word} excema; mother has pain{number}." for number, word in enumerate(PIECES)]
    expected = mentions(annotator, *texts)
    monkeypatch.setattr(lexicon, "_MOST_WORDS", 5)
    monkeypatch.setattr(assertion, "_MOST_BYTES", 1)
    monkeypatch.setattr(annotator_module, "_CHUNK_BYTES", 100)
    forgetful = pk.Annotator(TERMS)
    assert mentions(forgetful, *texts) == expected
    assert len(forgetful._engine.reader.lexicon._met) < 40


def test_threads_and_copies_agree(annotator):
    texts = [f"Denies rash{'!' * number}, has eczema." for number in range(40)]
    twin = pickle.loads(pickle.dumps(annotator))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda text: mentions(twin, text), texts)) == [mentions(annotator, t) for t in texts]
    assert twin.fingerprint == annotator.fingerprint


def test_the_fingerprint_follows_dictionary_rules_and_settings(annotator):
    others = [
        pk.Annotator(TERMS[1:]),
        pk.Annotator(TERMS, spelling=False),
        pk.Annotator(TERMS, rules={"remove": ["no"]}),
    ]
    assert len({one.fingerprint for one in [annotator, *others]}) == 4


def test_entities_on_a_doc_are_kept_and_flagged(annotator):
    doc = annotator.nlp.make_doc("No CHEST PAIN WITHOUT EXERTION. Has a rash.")
    doc.ents = [doc.char_span(3, 30, "MINE")]
    doc = annotator.nlp(doc)
    assert [(e.text, e.label_, e._.is_negated) for e in doc.ents] == [
        ("CHEST PAIN WITHOUT EXERTION", "MINE", True),
        ("rash", "LOCAL:rash", False),
    ]
    assert doc.ents[0]._.cues == {"negated": (0, 2)}
    assert [sentence.text for sentence in doc.sents] == ["No CHEST PAIN WITHOUT EXERTION.", "Has a rash."]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("spelling", False, [("rash", True)]),
        ("rules", {"remove": ["denies"]}, [("rash", False), ("excema", False)]),
        ("dictionary", pd.DataFrame({"concept": ["LOCAL:itch"], "term": ["itch"]}), [("itch", False)]),
    ],
)
def test_a_setting_that_is_assigned_holds_everywhere(name, value, expected):
    text = "Denies rash. Has excema and itch."
    annotator = pk.Annotator(TERMS)
    nlp, earlier, fingerprint = annotator.nlp, copy.copy(annotator), annotator.fingerprint
    assert [entity.text for entity in nlp(text).ents] == ["rash", "excema"]
    setattr(annotator, name, value)
    assert [(entity.text, entity._.is_negated) for entity in nlp(text).ents] == expected
    in_worker = pickle.loads(pickle.dumps(annotator))
    for one in (annotator, in_worker):
        assert [(row["text"], row["negated"]) for row in mentions(one, text)] == expected
        assert one.fingerprint == pk.Annotator(**{"dictionary": TERMS, name: value}).fingerprint != fingerprint
    assert earlier.fingerprint == fingerprint


@pytest.mark.parametrize(("name", "value"), [("spelling", "no"), ("rules", {"remove": ["no such cue"]})])
def test_a_refused_setting_changes_nothing(annotator, name, value):
    twin = copy.copy(annotator)
    with pytest.raises(pk.InputError, match="no"):
        setattr(twin, name, value)
    assert (twin.spelling, twin.rules, twin.fingerprint) == (True, (), annotator.fingerprint)


def test_polars_frames_give_what_pandas_frames_give(annotator):
    pl = pytest.importorskip("polars")
    notes = {"patient_id": ["1"], "note_id": ["a"], "date": ["2024-05-01"], "text": ["No rash. Has excema."]}
    terms = pl.from_pandas(TERMS)
    for dictionary in (
        pk.Dictionary.load(terms),
        pk.Dictionary.load(terms.lazy()),
        pk.Dictionary.from_tables(terms=terms),
    ):
        assert dictionary.fingerprint == annotator.dictionary.fingerprint
    found = pk.Annotator(terms).annotate(pl.DataFrame(notes))
    pd.testing.assert_frame_equal(found, annotator.annotate(pd.DataFrame(notes)))
    assert list_corrections(pl.from_pandas(found)).word.tolist() == ["excema"]


def test_nothing_is_printed_and_warning_filters_stay():
    script = (
        "import sys, warnings, pandas as pd, phenokit as pk, phenokit.notes.pipeline\n"
        "assert 'phenokit.notes.reader' not in sys.modules\n"
        "annotator = pk.Annotator(pd.DataFrame({'concept': ['LOCAL:a'], 'term': ['rash']}))\n"
        "notes = pd.DataFrame({'patient_id': ['1'], 'note_id': 'a', 'date': '2024-05-01', 'text': 'Has rash.'})\n"
        "assert len(annotator.annotate(notes)) and 'medspacy' not in sys.modules\n"
        "assert annotator.nlp('Denies rash.').ents[0]._.is_negated\n"
        "assert ('ignore', None, Warning, None, 0) not in warnings.filters\n"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
