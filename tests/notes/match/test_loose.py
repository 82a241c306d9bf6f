import json
import re
from pathlib import Path

import pandas as pd
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

import phenokit as pk

TERMS = """ataxia, diabetes, obesity, wheezing, epilepsy, stroke, tapered finger, renal failure, prominent nose,
long foot, long toe, long finger, low-set ears, cupped ear, triangular face, atopic dermatitis, breast cancer,
ovarian cancer, clonus, ankle clonus, clinodactyly of the fifth finger, delayed passage of meconium, hypertension,
pulmonary hypertension, pain, back pain, left to right shunt, ST depression, major depression, dry skin,
absence seizure, type 1 diabetes, joint swelling, pelvic kidney, atrial fibrillation,
CHF, CKD, T2DM, CAD, MI, ALL, AIDS, afib, Crohn's disease, Crohn's"""
TERMS = re.split(r",\s", TERMS)
LINES = Path(__file__).with_name("phrasings.txt").read_text().splitlines()
CASES = [[part.strip() for part in line.split("=>")] for line in LINES if line and not line.startswith("#")]
TEXTS = [text.replace("\\n", "\n") for text, _ in CASES]
WORDS = sorted({word for text in TEXTS for word in re.findall(r"\w+|\S", text)})


def dictionary(terms):
    return pd.DataFrame({"concept": terms, "term": terms})


def notes(*texts):
    return pd.DataFrame({"patient_id": "1", "note_id": range(len(texts)), "date": "2024-01-01", "text": texts})


def found(annotator, text):
    return annotator.annotate(notes(text))[["concept", "match"]].values.tolist()


@pytest.fixture(scope="module")
def annotator():
    return pk.Annotator(dictionary(TERMS))


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_phrasings(annotator, text, expected):
    mentions = annotator.annotate(notes(text.replace("\\n", "\n"))).to_dict("records")
    flags = ["negated", "family", "hypothetical", "uncertain"]
    described = [f"{row['term']} ({', '.join([row['match'], *filter(row.get, flags)])})" for row in mentions]
    assert "; ".join(described) == expected


def test_spacy_gives_the_same_mentions_and_entities_that_do_not_overlap(annotator):
    table = annotator.annotate(notes(*TEXTS))
    spans = [span for doc in annotator.nlp.pipe(TEXTS) for span in doc.spans["phenokit"]]
    assert [[span.label_, span._.mention["start"], span._.is_negated] for span in spans] == table[
        ["concept", "start", "negated"]
    ].values.tolist()
    assert [entity.label_ for entity in annotator.nlp("Breast and ovarian cancer.").ents] == ["ovarian cancer"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join) | st.sampled_from(TEXTS), min_size=1))
def test_a_mention_is_true_text_of_one_sentence_whatever_the_batch(annotator, texts):
    texts = [text or "." for text in texts]
    together = annotator.annotate(notes(*texts))
    for row in together.itertuples():
        assert texts[int(row.note_id)][row.start : row.end] == row.text
        assert row.sentence_start <= row.start < row.end <= row.sentence_end
    assert together[["concept", "match"]].values.tolist() == [one for text in texts for one in found(annotator, text)]


def test_a_document_may_have_more_entities_than_the_dictionary_has_terms():
    nlp = pk.Annotator(dictionary(["breast cancer"])).nlp
    doc = nlp.make_doc("Rash, fever, cough and cancer of the breast.")
    doc.ents = [doc.char_span(start, end, "PROBLEM") for start, end in [(0, 4), (6, 11), (13, 18)]]
    assert [entity.label_ for entity in nlp(doc).ents] == ["PROBLEM"] * 3 + ["breast cancer"]


def test_a_sites_own_cue_is_not_passed_over():
    rules = {"context_rules": [{"literal": "narrow", "category": "NEGATED_EXISTENCE", "direction": "FORWARD"}]}
    assert found(pk.Annotator(dictionary(TERMS), rules=rules), "Long narrow feet.") == []


def test_the_bundled_dictionaries_find_lists_and_inverted_names():
    annotator = pk.Annotator(pk.Dictionary.load("breast_cancer", "atopic_dermatitis"))
    mentions = annotator.annotate(notes("Has breast and ovarian cancer.", "Dermatitis, atopic"))
    assert mentions.term.tolist() == ["breast cancer", "atopic dermatitis"]


def test_loose_matching_can_be_turned_off():
    annotator = pk.Annotator(dictionary(TERMS), loose=False)
    assert found(annotator, "ataxic, chf, clonus at the ankle") == [["clonus", "exact"]]
    before, annotator.loose = annotator.fingerprint, True
    assert len(found(annotator, "ataxic, chf, clonus at the ankle")) == 3
    assert annotator.fingerprint != before


def test_nested_terms_take_the_flags_of_the_longer_one(tmp_path):
    terms = dictionary(["ulcerative colitis", "colitis", "migraine without aura", "migraine", "aura", "diabetes"])
    terms.loc[len(terms)] = "diabetes", "diabetes mellitus"
    text = "No ulcerative colitis. Migraine without aura. Diabetes mellitus."
    assert len(found(pk.Annotator(terms), text)) == 3
    annotator = pk.Annotator(terms, nested=True)
    assert annotator.annotate(notes(text))[["concept", "match", "negated"]].values.tolist() == [
        ["ulcerative colitis", "exact", True],
        ["colitis", "nested", True],
        ["migraine without aura", "exact", False],
        ["migraine", "nested", False],
        ["diabetes", "exact", False],
    ]
    annotator.nlp.to_disk(tmp_path)
    assert len(spacy.load(tmp_path)(text).spans["phenokit"]) == 5


def test_a_folder_begun_without_the_match_column_is_not_resumed(tmp_path, monkeypatch):
    from phenokit.notes import engine

    with monkeypatch.context() as patch:
        patch.setattr(engine, "MENTIONS", engine.MENTIONS.remove(engine.MENTIONS.get_field_index("match")))
        pk.Annotator(dictionary(TERMS)).annotate_to(notes("Ataxic."), tmp_path)
    begun = json.loads((tmp_path / "_run.json").read_text())["annotator"]
    with pytest.raises(pk.InputError, match="another dictionary, rule set, setting or version"):
        pk.Annotator(dictionary(TERMS)).annotate_to(notes("Ataxic."), tmp_path)
    assert json.loads((tmp_path / "_run.json").read_text())["annotator"] == begun


@pytest.mark.parametrize("order", [1, -1])
def test_a_term_shared_with_a_bundled_look_alike_counts_for_the_users_concept(order, tmp_path):
    own = pd.DataFrame({"concept": "LOCAL:mine", "term": ["Type 2 diabetes", "T2DM"]})
    merged = pk.Dictionary.load(["type_1_diabetes", own][::order])
    merged.save(tmp_path / "saved")
    for source in (merged, tmp_path / "saved"):
        mentions = pk.Annotator(source).annotate(notes("Has type 2 diabetes. T2DM is stable."))
        assert mentions.concept.tolist() == ["LOCAL:mine"] * 2


def test_a_bundled_phenotype_keeps_a_term_that_the_user_shares():
    merged = pk.Dictionary.load("copd", pd.DataFrame({"concept": "LOCAL:mine", "term": ["COPD", "emphysema"]}))
    mentions = pk.Annotator(merged).annotate(notes("No COPD. Has emphysema."))
    assert mentions.negated.tolist() == [True, True, False, False]
    assert mentions.concept[::2].tolist() == ["LOCAL:mine"] * 2
    assert mentions.concept[1::2].isin(merged.phenotypes[0].nlp).all()
