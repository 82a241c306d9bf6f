import sys

import pandas as pd
import pytest
import spacy

import phenokit.notes.pipeline  # noqa: F401
from phenokit import Annotator, InputError

TERMS = pd.DataFrame(
    {"concept": ["ad", "ra", "ra", "as"], "term": ["atopic dermatitis", "rheumatoid arthritis", "RA", "asthma"]}
)


@pytest.fixture(scope="module")
def annotator():
    pytest.importorskip("scispacy.abbreviation", reason="needs the scispacy extra")
    return Annotator(TERMS, abbreviations=True)


def found(annotator, *texts):
    notes = pd.DataFrame({"patient_id": "1", "note_id": range(len(texts)), "date": "2024-01-01", "text": texts})
    return [f"{row.text}={row.concept}" for row in annotator.annotate(notes).itertuples()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Has atopic dermatitis (AD). Her AD flared, ad lib.", ["atopic dermatitis=ad", "AD=ad", "AD=ad"]),
        ("AD (atopic dermatitis). é😀 AD flared.", ["AD=ad", "atopic dermatitis=ad", "AD=ad"]),
        ("Severe atopic\ndermatitis (AD)", ["atopic\ndermatitis=ad", "AD=ad"]),
        ("Breathing room air (RA). 98% on RA.", []),
        ("Onset of crusted atopic dermatitis (OU). Clear OU.", ["atopic dermatitis=ad"]),
        ("RA is quiet (no flare).", ["RA=ra"]),
        ("Asthma attacks (ASTHMA). ASTHMA.", ["Asthma=as", "ASTHMA=as", "ASTHMA=as"]),
        ("Atopic dermatitis (AD). Alzheimer disease (AD). AD.", ["Atopic dermatitis=ad", "AD=ad"]),
    ],
)
def test_a_note_defines_its_own_abbreviations(annotator, text, expected):
    assert found(annotator, text) == expected
    assert [f"{entity.text}={entity.label_}" for entity in annotator.nlp(text).ents] == expected


def test_a_definition_holds_only_in_its_note(annotator):
    assert found(annotator, "Atopic dermatitis (AD).", "AD.") == ["Atopic dermatitis=ad", "AD=ad"]


def test_being_installed_switches_nothing_on(annotator):
    assert found(Annotator(TERMS), "Atopic dermatitis (AD).") == ["Atopic dermatitis=ad"]


def test_it_can_be_switched_on_later(annotator):
    later = Annotator(TERMS)
    later.abbreviations = True
    assert found(later, "Atopic dermatitis (AD).") == ["Atopic dermatitis=ad", "AD=ad"]
    assert later.fingerprint == annotator.fingerprint


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "scispacy", None)
    with pytest.raises(InputError, match=r"pip install .\.\[scispacy\]"):
        Annotator(TERMS, abbreviations=True)


def test_the_component_joins_a_scispacy_pipeline(annotator):
    from scispacy.custom_tokenizer import combined_rule_tokenizer

    nlp = spacy.blank("en")
    nlp.tokenizer = combined_rule_tokenizer(nlp)
    nlp.add_pipe("abbreviation_detector")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ENTITY", "pattern": "fever"}])
    nlp.add_pipe("phenokit", config={"dictionary": "asthma", "abbreviations": True})
    doc = nlp("She has bronchial asthma (BA). Denies fever. No BA in her mother.")
    assert [(e.text, e.label_, e._.is_negated) for e in doc.ents] == [
        ("bronchial asthma", "C0004096", False),
        ("BA", "C0004096", False),
        ("fever", "ENTITY", True),
        ("BA", "C0004096", True),
    ]
    assert {short.text for short in doc._.abbreviations} == {"BA"}
