"""Accuracy of the flags beside medspaCy's and negspacy's: ``python -m benchmarks.assertion DATA``.

On the NegEx kit and MACCROBAT each labelled span is passed in as an entity. On the snippets the reader must also find
the term.
"""

import argparse
import gzip
import json
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from sklearn.metrics import f1_score
from spacy.language import Language
from spacy.util import filter_spans

import phenokit as pk
from benchmarks.peers import medspacy_pipeline, negspacy_pipeline
from phenokit.core.schema import FLAGS

NEW_SNIPPETS = sorted(Path(__file__).parent.glob("assertion_snippets*.jsonl"))
# What a dictionary would list to tell the senses of an abbreviation apart. medspaCy has no place for it.
EVIDENCE = {
    "AD": "eczema|dermatitis|flexural|topical|pruritus|dupilumab",
    "RA": "methotrexate|seropositive|synovitis|rheumatology|joints",
    "MS": "demyelinating|relapsing|ocrelizumab|optic neuritis|neurology",
}
# MACCROBAT calls a finding that has gone negated, and phenokit historical. These words mark such a sentence.
GONE = re.compile(
    r"\b(resol|disappear|subsid|ceas|stop|remov|amelior|reliev|cure|absorb|correct|heal(ed|ing)|regress|remission"
    r"|clear(ed|ance))",
    re.IGNORECASE,
)


def read(path: Path) -> list[dict]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in content.splitlines()]


def line_of(text: str, at: int) -> str:
    """Return the line that holds a character. MACCROBAT has one sentence a line."""
    return text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]


def flags_of_given(nlp: Language, text: str, spans: list[dict]) -> list[dict[str, bool]]:
    """Return the flags of each span. Of spans that overlap the longest is the entity, and answers for them all."""
    doc = nlp.make_doc(text)
    given = [doc.char_span(span["start"], span["end"], "PROBLEM", alignment_mode="expand") for span in spans]
    doc.ents = filter_spans(given)
    entities = nlp(doc).ents
    names = {"negated": "negex"} if nlp.has_pipe("negex") else {flag: f"is_{flag}" for flag in FLAGS}
    holders = [next(one for one in entities if one.start < span.end and span.start < one.end) for span in given]
    return [{flag: entity._.get(name) for flag, name in names.items()} for entity in holders]


def is_right(nlp: Language, case: dict) -> bool:
    """Tell whether the term is found, or rightly not, with every labelled flag as labelled."""
    found = [ent for ent in nlp(case["text"]).ents if ent.start_char < case["end"] and case["start"] < ent.end_char]
    if not found or not case["found"]:
        return bool(found) == case["found"]
    return all(found[0]._.get(f"is_{flag}") == case[flag] for flag in FLAGS if flag in case)


def pipelines(terms: list[str]) -> list[Language]:
    concepts = [f"LOCAL:{number}" for number in range(len(terms))]
    table = pd.DataFrame({"concept": concepts, "term": terms, "evidence": [EVIDENCE.get(term, "") for term in terms]})
    return [pk.Annotator(table).nlp, medspacy_pipeline(terms, tuned=False)]


def agreement(data: Path) -> tuple[int, int]:
    """Count the mentions of HPO terms in the public notes that bulk annotation or spaCy gives, and that both do."""
    notes = pd.concat([pd.read_csv(path, dtype=str) for path in sorted((data / "notes").glob("*.csv.gz"))])
    annotator = pk.Annotator(data / "dictionaries" / "hpo.csv.gz")
    columns = ["note_id", "start", "end", "concept", *FLAGS]
    bulk = set(annotator.annotate(notes, workers=1)[columns].itertuples(index=False, name=None))
    piped = {
        (note, span.start_char, span.end_char, span.label_, *(span._.get(f"is_{flag}") for flag in FLAGS))
        for note, doc in zip(notes["note_id"], annotator.nlp.pipe(notes["text"]), strict=True)
        for span in doc.spans["phenokit"]
    }
    return len(bulk | piped), len(bulk & piped)


def print_row(name: str, measure: str, scores: Iterable[str]) -> None:
    print(f"| {name} | {measure} | {' | '.join(scores)} |")


def print_f1(name: str, measure: str, flag: str, labels: pd.Series, answers: Iterable[pd.DataFrame]) -> None:
    """Print each tool's F1 on the rows of `labels`, or a dash if it has no such flag."""
    scores = (f"{f1_score(labels, one[flag][labels.index]):.3f}" if flag in one else "–" for one in answers)
    print_row(name, f"F1, {measure}", scores)


def score_kit(data: Path, tools: list[Language]) -> None:
    kit = pd.DataFrame(read(data / "assertion" / "negex_kit.jsonl"))
    answers = [
        pd.DataFrame([flags_of_given(nlp, case["text"], [case])[0] for case in kit.to_dict("records")]) for nlp in tools
    ]
    for flag in ("negated", "historical", "hypothetical"):
        print_f1(f"NegEx kit, {len(kit):,} sentences", flag, flag, kit[flag], answers)
    # Such a sentence was labelled from its section, which the kit leaves out.
    kit = kit[kit["text"].str.len() - (kit["end"] - kit["start"]) >= 3]
    measure = "historical, without sentences that are only the term"
    print_f1(f"NegEx kit, {len(kit):,} sentences", measure, "historical", kit["historical"], answers)


def score_case_reports(data: Path, tools: list[Language]) -> None:
    reports = read(data / "labelled" / "maccrobat.jsonl.gz")
    spans = pd.DataFrame(
        {
            "negated": span["polarity"] == "NEG",
            "uncertain": span["polarity"] in ("UNCERTAIN", "MAYBE_POS", "MAYBE_NEG"),
            "gone": GONE.search(line_of(report["text"], span["start"])) is not None,
        }
        for report in reports
        for span in report["spans"]
    )
    answers = [
        pd.DataFrame([flags for report in reports for flags in flags_of_given(nlp, report["text"], report["spans"])])
        for nlp in tools
    ]
    name, present = f"MACCROBAT, {len(reports)} case reports", spans["negated"][~spans["gone"]]
    print_f1(name, "negated", "negated", spans["negated"], answers)
    print_f1(name, "negated, without sentences about findings that have gone", "negated", present, answers)
    print_f1(name, "uncertain", "uncertain", spans["uncertain"], answers)


def score_snippets(data: Path) -> None:
    for path in [*sorted((data / "assertion").glob("note_traps*.jsonl")), *NEW_SNIPPETS]:
        cases = read(path)
        readers = pipelines(sorted({case["term"] for case in cases}))
        shares = [f"{sum(is_right(nlp, case) for case in cases) / len(cases):.1%}" for nlp in readers]
        print_row(f"{path.name}, {len(cases)} snippets", "fully right", [*shares, "–"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data

    print("| Set | Measure | phenokit | medspaCy | negspacy |\n|---|---|---|---|---|")
    tools = [*pipelines(["unused term"]), negspacy_pipeline(["unused term"])]
    score_kit(data, tools)
    score_case_reports(data, tools)
    score_snippets(data)
    either, both = agreement(data)
    print(f"\nBulk annotation and Annotator.nlp agree on {both:,} of {either:,} mentions.")


if __name__ == "__main__":
    main()
