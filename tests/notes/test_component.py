import json
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest
import spacy

import phenokit as pk
import phenokit.notes.pipeline
from phenokit.notes import rules as rules_module
from phenokit.notes import settings

SAVED_BY_0_1_0 = Path(__file__).parents[1] / "fixtures" / "pipeline_v1"
TERMS = pd.DataFrame({"concept": ["C0013595", "LOCAL:rash"], "term": ["eczema", "rash"]})
SITE_RULES = {"word_lists": {"relative": ["zia"]}, "remove": ["denies"]}
TEXT = "Zia has eczema. Denies rash. No rash. Has excema."
# With the site's rules and without spelling: each mention, whether it is negated, and whether it is a relative's.
EXPECTED = [("eczema", False, True), ("rash", False, False), ("rash", True, False)]


def found(nlp, text=TEXT):
    return [(entity.text, entity._.is_negated, entity._.is_family) for entity in nlp(text).ents]


@pytest.fixture(scope="module")
def annotator():
    return pk.Annotator(TERMS, rules=SITE_RULES, spelling=False)


@pytest.fixture
def upgrade(monkeypatch, tmp_path):
    """Return a function that installs bundled rules in which "no" is no cue."""

    def install():
        folder = shutil.copytree(rules_module.bundled_folder() / "rules", tmp_path / "bundled" / "rules")
        (folder / "later.json").write_text(json.dumps({"remove": ["no"]}))
        monkeypatch.setattr(rules_module, "bundled_folder", lambda: folder.parent)
        monkeypatch.setattr(rules_module, "_BUNDLED", (*rules_module._BUNDLED, "later.json"))
        assert found(pk.Annotator(TERMS).nlp, "No rash.") == [("rash", False, False)]

    return install


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Feels well.", ["Feels well."]),
        ("Feels well. Saw Dr. Lee today.", ["Feels well.", "Saw Dr. Lee today."]),
        ("\n Café 😀 visit. Well.", ["\n Café 😀 visit.", "Well."]),
        ("Well", ["Well"]),
        (" \n", [" \n"]),
        ("", []),
    ],
)
def test_a_note_without_a_mention_has_sentences(annotator, text, expected):
    assert [sentence.text for sentence in annotator.nlp(text).sents] == expected


def test_sentences_on_a_doc_are_kept(annotator):
    doc = spacy.tokens.Doc(annotator.nlp.vocab, ["Feels", "very", "well"], sent_starts=[True, False, True])
    assert [sentence.text for sentence in annotator.nlp(doc).sents] == ["Feels very", "well"]


def test_a_saved_pipeline_gives_the_same_after_the_bundled_rules_change(annotator, upgrade, tmp_path):
    nlp = annotator.nlp
    nlp.to_disk(tmp_path / "nlp")
    data, pickled = nlp.to_bytes(), pickle.dumps(nlp)
    upgrade()
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(data)
    for loaded in (spacy.load(tmp_path / "nlp"), from_bytes, pickle.loads(pickled)):
        assert found(loaded) == EXPECTED
        assert loaded.get_pipe("phenokit").engine.fingerprint == annotator.fingerprint


def test_a_pipeline_of_version_1_keeps_the_rules_of_its_release(upgrade):
    upgrade()
    assert found(spacy.load(SAVED_BY_0_1_0)) == EXPECTED
    assert pk.Dictionary.load(SAVED_BY_0_1_0 / "phenokit" / "dictionary").members("skin") == tuple(TERMS.concept)


def test_loading_into_an_annotators_pipeline_changes_the_annotator(annotator):
    other = pk.Annotator("asthma")
    other.nlp.from_bytes(annotator.nlp.to_bytes())
    assert (other.fingerprint, other.spelling, other.rules) == (annotator.fingerprint, False, (SITE_RULES,))


def test_a_saved_pipeline_needs_none_of_the_files_that_it_was_made_from(tmp_path):
    terms, rules = tmp_path / "terms.csv", tmp_path / "rules.json"
    TERMS.to_csv(terms, index=False)
    rules.write_text(json.dumps(SITE_RULES))
    config = {"dictionary": str(terms), "rules": str(rules)}
    nlp = phenokit.notes.pipeline.blank()
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "SIGN", "pattern": "fever"}])
    nlp.add_pipe("phenokit", config=config)
    nlp.to_disk(tmp_path / "nlp")
    terms.unlink()
    rules.unlink()
    doc = spacy.load(tmp_path / "nlp")("No fever. Zia has eczema.")
    copy = spacy.tokens.Doc(nlp.vocab).from_bytes(doc.to_bytes())
    assert [(e.text, e._.is_negated, e._.is_family) for e in copy.ents] == [
        ("fever", True, False),
        ("eczema", False, True),
    ]

    unsaved = phenokit.notes.pipeline.blank()
    unsaved.add_pipe("phenokit", config=config)
    with pytest.raises(pk.InputError, match="There is no dictionary"):
        unsaved("No fever.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade phenokit"),
        ({"id": "phenokit.model"}, "is not a phenokit.pipeline"),
        ({"dictionary": {}}, "damaged"),
    ],
)
def test_other_state_is_refused(annotator, change, message):
    component = annotator.nlp.get_pipe("phenokit")
    with pytest.raises(pk.InputError, match=message):
        component.from_bytes(json.dumps(json.loads(component.to_bytes()) | change).encode())


def test_other_word_lists_are_warned_of(monkeypatch):
    nlp = pk.Annotator(TERMS).nlp
    data = nlp.to_bytes()
    monkeypatch.setattr(settings, "word_lists_fingerprint", lambda: "later")
    with pytest.warns(pk.PhenokitWarning, match="other lists of real words"):
        nlp.from_bytes(data)
