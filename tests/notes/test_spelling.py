import string

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from phenokit import Annotator, Dictionary
from phenokit.dictionary.words import WordList, word_list
from phenokit.notes.corrections import list_corrections
from phenokit.notes.spelling import Speller
from phenokit.notes.spelling.index import NearWords

TERMS = (
    "eczema asthma diarrhea psoriasis pneumonia seizure pruritus pruritic atopic hypertension dysphagia itching "
    "allergy anergy schizophrenia arrhythmia cough paracentral keratosis hyperkeratotic allodynia prednisone stroke"
)
SPELLER = Speller(TERMS.split(), cues=["denies", "without"], senses=lambda word: {word})


def meant(word, speller=SPELLER):
    (correction,) = speller.correct([word])
    return correction and correction.word


def annotate(dictionary, *texts):
    notes = pd.DataFrame({"patient_id": "1", "note_id": range(len(texts)), "date": "2024-01-01", "text": texts})
    return Annotator(dictionary).annotate(notes)


@pytest.mark.parametrize(
    "pair",
    [
        *["ezcema eczema", "eczma eczema", "asthmma asthma", "hypertensoin hypertension", "siezures seizures"],
        *["excema eczema", "exzema eczema", "athsma asthma", "diarhea diarrhea", "diarreah diarrhea"],
        *["soriasis psoriasis", "numonia pneumonia", "skitzofrenia schizophrenia", "arithmia arrhythmia"],
        *["pruritis pruritus", "alergy allergy", "disphagia dysphagia", "hypertention hypertension", "couhg cough"],
        *["hyprtenson hypertension", "shcizophernia schizophrenia", "pnuemoina pneumonia"],
        *["deneis denies", "withuot without"],
    ],
)
def test_misspellings_are_corrected(pair):
    wrong, right = pair.split()
    assert SPELLER.correct([wrong]) == [(right, OSA.distance(wrong, right))]


@pytest.mark.parametrize(
    "word",
    [
        *["ectopic", "hypotension", "dysphasia", "twitching", "atonic", "rough", "strike", "prednisolone", "denims"],
        *["eutopic", "paraventral", "hypokeratotic", "keratitis", "allodynic", "aprednisone"],
        *["eczema2", "asthm4", "ashm", "cougx", "eczéma", "", "a" * 500],
    ],
)
def test_real_words_coinages_digits_and_short_words_are_left(word):
    assert meant(word) is None


@pytest.mark.parametrize("word", ["neutrogena", "exertionally", "mouthgag", "nimodipine", "inferotemporal"])
def test_a_name_or_coinage_two_edits_from_a_term_is_left(word):
    assert meant(word, Speller(["neutropenia", "exertional", "mouthing", "nifedipine", "intertemporal"])) is None


def test_a_word_equally_near_two_concepts_matches_neither():
    assert meant("dysphaia", Speller(["dysphagia", "dysphasia"])) is None
    assert meant("dysphaia") is None, "nor where the other is in no dictionary"
    assert meant("dysphgaia", Speller(["dysphagia", "dysphasia"])) == "dysphagia"


def test_forms_of_one_concepts_word_are_no_tie():
    assert meant("seborrhxea", Speller(["seborrhea", "seborrhoea"], senses=lambda word: {word})) is not None
    assert meant("wheezeq", Speller(["wheeze", "wheezed"], senses=lambda word: {"wheeze"})) is not None
    assert meant("wheezeq", Speller(["wheeze", "wheezed"], senses=lambda word: {word})) is None


def test_the_dictionary_approves_and_blocks():
    dictionary = Dictionary.from_tables(
        terms=pd.DataFrame({"concept": ["a", "e"], "term": ["asthma", "eczema"]}),
        spelling=pd.DataFrame({"word": ["azma", "excema"], "correction": ["asthma", ""]}),
    )
    assert annotate(dictionary, "Azma, excema, ezcema.").text.tolist() == ["Azma", "ezcema"]


def test_corrections_are_listed_by_frequency_and_load_as_a_spelling_table():
    terms = pd.DataFrame({"concept": ["a", "d"], "term": ["asthma", "atopic dermatitis"]})
    mentions = annotate(terms, "Atopic\ndermatitus.", "Deneis athsma. Asthmas.", "ATHSMA.")
    found = list_corrections(mentions)
    assert found.values.tolist() == [
        ["athsma", "asthma", 2, "asthma"],
        ["deneis", "denies", 1, "(cue)"],
        ["dermatitus", "dermatitis", 1, "atopic dermatitis"],
    ]
    assert len(Dictionary.from_tables(terms=terms, spelling=found).spelling) == 3
    assert list_corrections(mentions[:0]).empty


def test_the_other_words_of_a_rephrased_term_are_not_listed_as_corrections():
    mentions = annotate(pd.DataFrame({"concept": ["b"], "term": ["breast carcinoma"]}), "Carcinmoa of the left breast.")
    assert list_corrections(mentions).values.tolist() == [["carcinmoa", "carcinoma", 1, "breast carcinoma"]]


def test_nine_in_ten_of_all_one_edit_slips_are_found():
    slips = {
        word[:at] + letters + word[at + skip :]: word
        for word in ["eczema", "asthma", "diarrhea", "hypertension", "seizure", "psoriasis"]
        for at in range(len(word))
        for letters, skip in [
            ("", 1),
            (word[at : at + 2][::-1], 2),
            *((c, n) for c in string.ascii_lowercase for n in (0, 1)),
        ]
    }
    answers = SPELLER.correct(list(slips))
    assert sum(bool(got) and got.word == want for got, want in zip(answers, slips.values(), strict=True)) > 0.9 * len(
        slips
    )


def test_the_real_words_hold_no_common_misspelling():
    wrong = "abcess accomodate seperate recieve enviroment signficant vomitting inflamation pregancy diptheria pruritis"
    assert not word_list("real").holds(wrong.split()).any()


@given(st.lists(st.text(max_size=12) | st.sampled_from(["excema", "athsma", "ectopic"])))
def test_an_answer_does_not_depend_on_the_batch(words):
    assert SPELLER.correct(words) == [SPELLER.correct([word])[0] for word in words]


@given(st.lists(st.text("abc", min_size=1, max_size=5)), st.lists(st.text("abc", min_size=1, max_size=5)))
def test_the_index_misses_no_word_within_one_edit(indexed, asked):
    for word, near in zip(asked, NearWords(indexed).find(asked), strict=True):
        assert near >= {at for at, other in enumerate(indexed) if OSA.distance(word, other) <= 1}


@given(st.sets(st.text("abc", min_size=1, max_size=3), min_size=1), st.lists(st.text("abcé", max_size=4)))
def test_a_word_list_is_a_set(tmp_path_factory, words, asked):
    path = tmp_path_factory.mktemp("words") / "words.txt.gz"
    WordList.write(words, path)
    stored = WordList(path)
    assert stored.holds(asked).tolist() == [word in stored for word in asked] == [word in words for word in asked]


def test_a_word_inside_a_longer_term_needs_no_lead_over_other_words():
    assert meant("furearm", Speller(["forearm"])) is None
    assert meant("furearm", Speller(["forearm"], is_term=lambda word: False)) == "forearm"


def test_a_misprint_in_the_dictionary_is_no_tie():
    assert meant("pulonary", Speller(["pulmonary", "pumonary"], senses=lambda word: {word})) == "pulmonary"
