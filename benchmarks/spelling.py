"""Misspellings found, corrections made on real notes, and their cost: ``python -m benchmarks.spelling DATA``."""

import argparse
import random
import re
import string
import time
from pathlib import Path

import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import OSA

import phenokit as pk
from phenokit.dictionary.words import word_list
from phenokit.notes.corrections import list_corrections
from phenokit.notes.spelling import Speller

LONG_WORD = re.compile(r"\b[a-z]{6,}\b")


def slip(word, rng):
    """Delete, insert, replace or swap, each as often, anywhere in the word."""
    while True:
        at, letter = rng.randrange(len(word)), rng.choice(string.ascii_lowercase)
        head, here, rest = word[:at], word[at], word[at + 1 :]
        made = head + rng.choice([rest, letter + here + rest, letter + rest, rest[:1] + here + rest[1:]])
        if made != word:
            return made


def misspelt(text, rng):
    word = rng.choice(list(LONG_WORD.finditer(text)))
    return text[: word.start()] + slip(word[0], rng) + text[word.end() :]


def as_notes(texts):
    ids = [str(number) for number in range(len(texts))]
    return pd.DataFrame({"patient_id": ids, "note_id": ids, "date": "2024-01-01", "text": texts})


def concepts(annotator, terms):
    """Return the concept of each term when it is a whole note and is matched whole."""
    mentions = annotator.annotate(as_notes(terms), workers=1)
    whole = {(int(row.note_id), row.text): row.concept for row in mentions.itertuples()}
    return [whole.get(pair) for pair in enumerate(terms)]


def nearest_word(words):
    """The plain way: the nearest word of the dictionary, if one edit away."""
    return lambda word: (process.extractOne(word, words, scorer=OSA.distance, score_cutoff=1) or [word])[0]


def found(name, terms, pairs):
    annotator, exact = pk.Annotator(terms), pk.Annotator(terms, spelling=False)
    wrong, right = map(list, zip(*pairs, strict=True))
    plain = nearest_word(sorted({word for term in terms.term for word in re.findall("[a-z]+", term.lower())}))
    plainly = [re.sub("[a-z]{5,}", lambda word: plain(word[0]), text) for text in wrong]
    truth = concepts(exact, right)
    shares = [
        sum(got == want is not None for got, want in zip(answers, truth, strict=True)) / len(pairs)
        for answers in (concepts(annotator, wrong), concepts(exact, plainly))
    ]
    print(f"| {name} | {len(pairs):,} | {shares[0]:.1%} | {shares[1]:.1%} |")


def seconds(annotator, warm, notes):
    annotator.annotate(warm, workers=1)
    start = time.process_time()
    annotator.annotate(notes, workers=1)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    data, rng = arguments.data, random.Random(2024)
    study, hpo = (pk.Dictionary.load(data / "dictionaries" / name).terms for name in ("study.csv", "hpo.csv.gz"))

    print("| Misspellings, of one edit unless said | Number | phenokit | Nearest word, no guards |\n|---|---|---|---|")
    for name, terms in [("study", study), ("HPO", hpo)]:
        chosen = rng.choices([term for term in terms.term if LONG_WORD.search(term)], k=int(3000 * arguments.scale))
        found(f"Generated, in terms of the {name} dictionary", terms, [(misspelt(term, rng), term) for term in chosen])
    for name, file in [("Real, patient forums", "medical.csv"), ("Real, TOEFL essays", "toefl.csv")]:
        table = pd.read_csv(data / "spelling" / file, keep_default_na=False)
        pairs = sorted(set(zip(table.misspelling.str.lower(), table.correction.str.lower(), strict=True)))
        pairs = [(wrong, right) for wrong, right in pairs if wrong.isalpha() and LONG_WORD.fullmatch(right)]
        words = sorted({right for _, right in pairs})
        found(name, pd.DataFrame({"concept": words, "term": words}), [p for p in pairs if OSA.distance(*p) == 1])

    clinical = pd.read_csv(data / "spelling" / "clinical.csv", keep_default_na=False)
    words = sorted(set(clinical.correction))
    pairs = list(zip(clinical.misspelling, clinical.correction, strict=True))
    found("Real, clinical notes, any number of edits", pd.DataFrame({"concept": words, "term": words}), pairs)
    real = [word for word in word_list("real") if word not in words]
    corrected = sum(correction is not None for correction in Speller(words).correct(real))
    print(f"\nOf {len(real):,} other real words, {corrected} are corrected to a word of the clinical set.")

    notes = pk.read_notes(sorted((data / "notes").glob("*.csv.gz"))).to_frame()
    corrections = list_corrections(pk.Annotator(hpo).annotate(notes, workers=1))
    print(f"\nCorrections on the notes with HPO, to be read: {corrections.mentions.sum()} mentions")
    print(", ".join(f"{row.word} > {row.correction} ({row.mentions})" for row in corrections.itertuples()))
    words = sorted({word for term in hpo.term for word in re.findall("[a-z]+", term.lower())})
    met = sorted({word for text in notes.text for word in re.findall("[a-z]{5,}", text.lower())}.difference(words))
    plain, speller = nearest_word(words), Speller(words)
    plainly = {word: right for word in met if not (right := plain(word)).startswith(word) and right + "s" != word}
    changed = notes.assign(
        text=notes.text.str.lower().map(lambda t: re.sub("[a-z]+", lambda w: plainly.get(w[0], w[0]), t))
    )
    exact = pk.Annotator(hpo, spelling=False)
    added = len(exact.annotate(changed, workers=1)) - len(exact.annotate(notes, workers=1))
    print(f"The nearest word with no guards adds {added:,} mentions.")

    print("\n| Cost, one core, HPO | |\n|---|---|")
    start = time.process_time()
    speller.correct(["seizrue"])
    print(f"| First correction | {time.process_time() - start:.2f} s |")
    for name, batch in [
        ("word of the notes", met),
        ("misspelt term word", [slip(word, rng) for word in words if len(word) > 5]),
    ]:
        start = time.process_time()
        speller.correct(batch)
        print(f"| Each new {name} | {(time.process_time() - start) / len(batch) * 1e6:.0f} µs |")
    warm, rest = notes[::2], notes[1::2]
    on, off = (seconds(pk.Annotator(hpo, spelling=choice), warm, rest) for choice in (True, False))
    print(f"| Annotating new notes, against no spelling | {on / off:.2f} times as long |")


if __name__ == "__main__":
    main()
