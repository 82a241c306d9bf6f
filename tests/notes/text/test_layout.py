"""Each line of sentences.txt, lead_ins.txt and sections.txt is a marked-up note; each file explains its marks."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from phenokit.notes.match.lexicon import Lexicon
from phenokit.notes.match.patterns import Vocabulary
from phenokit.notes.match.phrases import Phrases
from phenokit.notes.rules import Rules, bundled_rule_files
from phenokit.notes.text.layout import Page, layout_roles
from phenokit.notes.text.sections import Sections
from phenokit.notes.text.sentences import LONGEST_SENTENCE, split
from phenokit.notes.text.tokens import tokenize
from phenokit.notes.text.words import IN_CONCEPT

CONCEPTS = ["asthma", "eczema", "St. Vitus dance", "E. Coli"]


def lines(name):
    """Return the lines of a file, each named after the rule in the "# " heading above it."""
    cases, rule = [], None
    for number, line in enumerate((Path(__file__).parent / name).read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("# "):
            rule = line.split()[1]
        elif line:
            cases.append(pytest.param(line.replace("\\n", "\n").replace("\\t", "\t"), id=f"{rule}-{number}"))
    return cases


def insert(text, marks):
    for at, mark in sorted(marks, reverse=True):
        text = text[:at] + mark + text[at:]
    return text


@pytest.fixture(scope="module")
def lay_out():
    rules = Rules.load(bundled_rule_files())
    vocabulary = Vocabulary(rules.word_lists)
    sections, roles = Sections(rules, vocabulary), layout_roles(vocabulary)
    lexicon = Lexicon(vocabulary.ids)
    phrases = Phrases(pa.array(CONCEPTS), lexicon)

    def lay_out(*texts):
        tokens = tokenize(pa.array(texts))
        words = lexicon.read(tokens)
        concepts = phrases.find(tokens, words)
        words.shape[concepts.covered(len(tokens))] |= IN_CONCEPT
        page = Page.of(tokens, words, roles)
        headers = sections.headers(tokens, words, page)
        titles = sections.titles(headers)
        sentences = split(page, titles, concepts)
        return tokens, sentences, titles, sections.govern(headers, sentences, page)

    return lay_out


@pytest.mark.parametrize("marked", lines("sentences.txt"))
def test_sentences(lay_out, marked):
    text = marked.replace("¦", "")
    tokens, sentences, _, _ = lay_out(text)
    assert insert(text, [(start, "¦") for start in tokens.start[sentences.first[1:]]]) == marked


@pytest.mark.parametrize("marked", lines("lead_ins.txt"))
def test_lead_ins(lay_out, marked):
    text = marked.replace("↳", "")
    tokens, sentences, _, _ = lay_out(text)
    assert insert(text, [(start, "↳") for start in tokens.start[sentences.first[sentences.lead >= 0]]]) == marked
    assert set(sentences.lead) <= {-1, 0}


@pytest.mark.parametrize("marked", lines("sections.txt"))
def test_sections(lay_out, marked):
    text = re.sub("[{}¦]", "", marked)
    tokens, sentences, titles, governing = lay_out(text)
    past_section = sentences.first[1:][(governing[1:] < 0) & (governing[:-1] >= 0)]
    marks = [(start, "{") for start in tokens.start[titles.first]] + [(end, "}") for end in tokens.end[titles.stop - 1]]
    assert insert(text, marks + [(start, "¦") for start in tokens.start[past_section]]) == marked


def test_endless_text_is_cut(lay_out):
    _, sentences, _, _ = lay_out("word " * (2 * LONGEST_SENTENCE + 1))
    assert sentences.first.tolist() == [0, LONGEST_SENTENCE, 2 * LONGEST_SENTENCE]


def test_a_note_splits_alike_whatever_shares_its_batch(lay_out):
    marked = [case.values[0].replace("¦", "") for case in lines("sentences.txt")]
    tokens, sentences, _, _ = lay_out(*marked)
    for note, text in enumerate(marked):
        own_tokens, own_sentences, _, _ = lay_out(text)
        first = sentences.first[tokens.note[sentences.first] == note]
        np.testing.assert_array_equal(tokens.start[first], own_tokens.start[own_sentences.first])
