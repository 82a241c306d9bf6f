"""Accuracy of the flags beside medspaCy's: ``python -m benchmarks.assertion DATA``.

On the NegEx kit each labelled span is passed in as an entity. On the snippets the reader must also find the term.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score
from spacy.language import Language

import phenokit as pk
from benchmarks.peers import medspacy_pipeline
from phenokit.core.schema import FLAGS

NEW_SNIPPETS = sorted(Path(__file__).parent.glob("assertion_snippets*.jsonl"))
# What a dictionary would list to tell the senses of an abbreviation apart. medspaCy has no place for it.
EVIDENCE = {
    "AD": "eczema|dermatitis|flexural|topical|pruritus|dupilumab",
    "RA": "methotrexate|seropositive|synovitis|rheumatology|joints",
    "MS": "demyelinating|relapsing|ocrelizumab|optic neuritis|neurology",
}


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def flags_of_given(nlp: Language, case: dict) -> dict[str, bool]:
    doc = nlp.make_doc(case["text"])
    doc.ents = [doc.char_span(case["start"], case["end"], "PROBLEM", alignment_mode="expand")]
    (entity,) = nlp(doc).ents
    return {flag: entity._.get(f"is_{flag}") for flag in FLAGS}


def is_right(nlp: Language, case: dict) -> bool:
    """Tell whether the term is found, or rightly not, with every labelled flag as labelled."""
    found = [ent for ent in nlp(case["text"]).ents if ent.start_char < case["end"] and case["start"] < ent.end_char]
    if not found or not case["found"]:
        return bool(found) == case["found"]
    return all(found[0]._.get(f"is_{flag}") == case[flag] for flag in FLAGS if flag in case)


def pipelines(terms: list[str]) -> dict[str, Language]:
    concepts = [f"LOCAL:{number}" for number in range(len(terms))]
    table = pd.DataFrame({"concept": concepts, "term": terms, "evidence": [EVIDENCE.get(term, "") for term in terms]})
    return {"phenokit": pk.Annotator(table).nlp, "medspaCy": medspacy_pipeline(terms, tuned=False)}


def agreement(data: Path) -> tuple[int, int]:
    """Count the mentions of HPO terms in the public notes that bulk annotation or spaCy gives, and that both do."""
    notes = pd.concat([pd.read_csv(path, dtype=str) for path in sorted((data / "notes").glob("*.csv.gz"))])
    annotator = pk.Annotator(data / "dictionaries" / "hpo.csv.gz")
    columns = ["note_id", "start", "end", "concept", *FLAGS]
    bulk = set(annotator.annotate(notes, workers=1)[columns].itertuples(index=False, name=None))
    piped = {
        (note, ent.start_char, ent.end_char, ent.label_, *(ent._.get(f"is_{flag}") for flag in FLAGS))
        for note, doc in zip(notes["note_id"], annotator.nlp.pipe(notes["text"]), strict=True)
        for ent in doc.ents
    }
    return len(bulk | piped), len(bulk & piped)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    folder = data / "assertion"

    print("| Set | Measure | phenokit | medspaCy |\n|---|---|---|---|")
    kit = pd.DataFrame(read(folder / "negex_kit.jsonl"))
    cases = kit.to_dict("records")
    answers = [
        pd.DataFrame([flags_of_given(nlp, case) for case in cases]) for nlp in pipelines(["unused term"]).values()
    ]
    # Such a sentence was labelled from its section, which the kit leaves out.
    bare = (kit["text"].str.len() - (kit["end"] - kit["start"])) < 3
    rows = [(f"F1, {flag}", flag, kit.index) for flag in ("negated", "historical", "hypothetical")]
    rows.append(("F1, historical, without sentences that are only the term", "historical", kit.index[~bare]))
    for measure, flag, used in rows:
        scores = " | ".join(f"{f1_score(kit[flag][used], answer[flag][used]):.3f}" for answer in answers)
        print(f"| NegEx kit, {len(used):,} sentences | {measure} | {scores} |")

    for path in [folder / "note_traps.jsonl", *NEW_SNIPPETS]:
        cases = read(path)
        readers = pipelines(sorted({case["term"] for case in cases})).values()
        shares = " | ".join(f"{sum(is_right(nlp, case) for case in cases) / len(cases):.1%}" for nlp in readers)
        print(f"| {path.name}, {len(cases)} snippets | fully right | {shares} |")

    either, both = agreement(data)
    print(f"\nBulk annotation and Annotator.nlp agree on {both:,} of {either:,} mentions.")


if __name__ == "__main__":
    main()
