import json

import pandas as pd
import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st

import phenokit as pk
from phenokit.core.schema import FLAGS
from phenokit.dictionary import bundled_folder
from phenokit.notes.context.scope import medspacy_context
from phenokit.notes.rules import Rules, bundled_rule_files, first_release_rule_files

TERMS = pd.DataFrame({"concept": ["LOCAL:rash", "LOCAL:drug"], "term": ["rash", "aspirin"], "group": ["skin", "drugs"]})
FIRST_RULES = dict(first_release_rule_files())["context.json"]["context_rules"]


def flags(text, rules=()):
    entities = pk.Annotator(TERMS, rules=rules).nlp(text).ents
    return [[flag for flag in FLAGS if entity._.get(f"is_{flag}")] for entity in entities]


def rule(literal, category="NEGATED_EXISTENCE", direction="FORWARD", **more):
    return {"context_rules": [{"literal": literal, "category": category, "direction": direction, **more}]}


def test_medspacy_reads_the_bundled_files():
    rules = medspacy_context().ConTextRule.from_json(bundled_folder() / "rules" / "context.json")
    from medspacy.section_detection import SectionRule

    headers = SectionRule.from_json(bundled_folder() / "rules" / "sections.json")
    for loaded in (rules, headers):
        assert len({one.literal for one in loaded}) == len(loaded) > 100


def test_a_site_adds_a_rule_from_a_file(tmp_path):
    (tmp_path / "site.json").write_text(json.dumps(rule("kein")), encoding="utf-8-sig")
    assert flags("kein rash") == [[]]
    assert flags("kein rash. No rash.", tmp_path / "site.json") == [["negated"], ["negated"]]


def test_a_site_overrides_and_removes_rules():
    assert flags("denies rash", rule("Denies", "POSSIBLE_EXISTENCE")) == [["uncertain"]]
    assert flags("history of rash", rule("history of", "FAMILY")) == [["family"]]
    assert flags("denies rash. No rash.", {"remove": ["denies"]}) == [[], ["negated"]]
    assert flags("history of rash", {"remove": ["history of"]}) == [[]]
    assert flags("Her friend has rash. Her aunt has rash.", {"remove": ["friend"]}) == [[], ["family"]]
    assert flags("no big rash", rule("no big", direction="PSEUDO")) == [[]]
    assert flags("no pain mais rash", rule("mais", "CONJ", "TERMINATE")) == [[]]


def test_a_site_extends_a_word_list_and_adds_a_section():
    assert flags("Nana has rash", {"word_lists": {"relative": ["nana"]}}) == [["family"]]
    header = {"section_rules": [{"literal": "Pedigree:", "category": "family_history"}]}
    assert flags("Pedigree: rash", header) == [["family", "historical"]]
    assert flags("Social history: rash", {"sections": {"social_history": {"cues": []}}}) == [[]]


def test_token_patterns_and_limits():
    pattern = [{"LOWER": {"IN": ["zip", "zilch"]}}, {"IS_DIGIT": True, "OP": "?"}, {"LOWER": "of"}]
    assert flags("zip of rash. zilch 2 of rash. zip rash", rule("z", pattern=pattern)) == [["negated"], ["negated"], []]
    assert flags("kein big rash. kein big red rash", rule("kein", max_scope=2)) == [["negated"], []]
    assert flags("kein rash, rash", rule("kein", max_targets=1)) == [["negated"], []]
    assert flags("off aspirin, rash", rule("off", allowed_types=["drugs"])) == [["negated"], []]
    assert flags("off aspirin, rash", rule("off", excluded_types=["LOCAL:drug"])) == [[], ["negated"]]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("missing.json", "missing.json: cannot read"),
        ({"rules": []}, "one object"),
        ({"context_rules": [{"literal": "x"}]}, "needs a 'literal' and a 'category'"),
        (rule("x", direction="UP"), "rule 'x': the direction"),
        (rule("x", "NEGATION"), "'NEGATION' sets no flag"),
        (rule("x", scope=2), "'scope' is no setting"),
        (rule("x", max_scope=0), "not a valid max_scope"),
        (rule("x", pattern="x("), "rule 'x': the pattern is no regular expression"),
        (rule("x", pattern=[{"LEMMA": "x"}]), "LEMMA is not supported"),
        (rule("x", pattern=[{"LOWER": "<nothing>"}]), "no word list <nothing>"),
        (rule("x", metadata={"also": "FAMILY"}), "rule 'x'"),
        ({"categories": {"FAMILY": {"terminated_by": "COMMA"}}}, "list of categories"),
        ({"remove": ["no such words"]}, "cannot be removed"),
    ],
)
def test_a_bad_rule_is_named(rules, message):
    with pytest.raises(pk.InputError, match=message):
        pk.Annotator(TERMS, rules=rules)


# Nonsense words, so that no bundled rule takes part.
RULES = [
    {"literal": "fa", "category": "NEGATED_EXISTENCE", "direction": "FORWARD"},
    {"literal": "fb", "category": "HISTORICAL", "direction": "FORWARD", "max_scope": 3},
    {"literal": "ba", "category": "HYPOTHETICAL", "direction": "BACKWARD", "max_scope": 4},
    {"literal": "bi", "category": "POSSIBLE_EXISTENCE", "direction": "BIDIRECTIONAL", "max_targets": 2},
    {"literal": "fc", "category": "FAMILY", "direction": "FORWARD", "max_targets": 1},
]


@pytest.fixture(scope="module")
def readers():
    peer = spacy.blank("en")
    peer.add_pipe("sentencizer")
    peer.add_pipe("entity_ruler").add_patterns([{"label": "SIGN", "pattern": "rash"}])
    context = medspacy_context()
    peer.add_pipe("medspacy_context", config={"rules": None}).add([*map(context.ConTextRule.from_dict, RULES)])
    unlimited = {one["category"]: {"terminated_by": []} for one in RULES}
    return peer, pk.Annotator(TERMS, rules={"context_rules": RULES, "categories": unlimited}).nlp


@pytest.mark.filterwarnings("ignore:.*W036")
@settings(max_examples=300)
@given(st.lists(st.sampled_from(["rash", "qq", "qq qq qq"]), min_size=3, max_size=14), st.data())
def test_skeletons_give_the_answer_of_medspacy_on_the_whole_sentence(readers, words, data):
    for cue in data.draw(st.lists(st.sampled_from([one["literal"] for one in RULES]), unique=True, min_size=1)):
        words.insert(data.draw(st.integers(0, len(words))), cue)
    theirs, ours = ([[e._.get(f"is_{f}") for f in FLAGS] for e in nlp(" ".join(words)).ents] for nlp in readers)
    assert ours == theirs


def test_a_site_still_names_a_rule_that_was_merged_into_another():
    text = "Failed to show rash. Failed to grow rash. Devoid of rash. No rash."
    assert flags(text) == [["negated"]] * 4
    (merged,) = [one["literal"] for one in FIRST_RULES if "yield" in json.dumps(one) and "failing" in json.dumps(one)]
    assert merged not in {one["literal"] for one in Rules.load(bundled_rule_files()).context_rules}
    assert flags(text, {"remove": [merged, "devoid of"]}) == [["negated"], [], [], ["negated"]]
    narrower = rule("devoid of", "POSSIBLE_EXISTENCE", metadata={"followed_by": [{"LOWER": "any"}]})
    assert flags("Devoid of rash. Devoid of any rash.", narrower) == [[], ["uncertain"]]
    assert flags("no matter rash") == [[]]
    assert flags("no matter rash", {"remove": ["no matter"]}) == [["negated"]]


def test_every_rule_of_the_first_release_can_be_removed():
    assert flags("No rash. Mother has rash. Possible rash.", {"remove": [one["literal"] for one in FIRST_RULES]}) == [
        [],
        [],
        [],
    ]


def test_a_site_traces_a_pronoun():
    metadata = {"refers_back": True, "preceded_by": [{"LOWER": "lodger"}, {"LOWER": "."}]}
    assert flags("There is a lodger. He has rash. He has rash.", rule("he", "RELATIVE", metadata=metadata)) == [
        ["family"],
        [],
    ]
