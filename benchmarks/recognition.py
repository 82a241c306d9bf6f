"""Concept recognition on text that people labelled with HPO ids: ``python -m benchmarks.recognition DATA``.

A mention is right if a label has its id and overlaps it. Only ids under HP:0000118 count. On the examination lines,
findings labelled normal are left out, and so is a negated mention without a label. A fifth of each set, chosen by a
hash of the text, was not read while the matcher was written. FastHPOCR is measured if it is installed.
"""

import argparse
import gzip
import json
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pandas as pd

import phenokit as pk
from benchmarks.peers import negspacy_pipeline
from phenokit.dictionary.importers import from_obo

PHENOTYPIC_ABNORMALITY = "HP:0000118"
SETS = {"Examination lines": "exams", "Abstracts": "gsc_dev"}


class Mention(NamedTuple):
    document: int
    start: int
    end: int
    concept: str
    negated: bool = False


Finder = Callable[[list[str]], list[Mention]]


def is_set_aside(document: dict) -> bool:
    return zlib.crc32(document["text"].encode()) % 5 == 0


def phenokit_finder(dictionary: pk.Dictionary, **settings: bool) -> Finder:
    annotator = pk.Annotator(dictionary, **settings)

    def find(texts: list[str]) -> list[Mention]:
        notes = pd.DataFrame({"patient_id": "1", "note_id": range(len(texts)), "date": "2024-01-01", "text": texts})
        rows = annotator.annotate(notes, workers=1).itertuples()
        return [Mention(int(row.note_id), row.start, row.end, row.concept, row.negated) for row in rows]

    return find


def ruler_finder(dictionary: pk.Dictionary) -> Finder:
    terms = dictionary.terms[::-1]
    concept = dict(zip(terms.term.str.lower(), terms.concept, strict=True))
    nlp = negspacy_pipeline(list(concept))
    return lambda texts: [
        Mention(number, entity.start_char, entity.end_char, concept[entity.text.lower()], entity._.negex)
        for number, doc in enumerate(nlp.pipe(texts))
        for entity in doc.ents
        if entity.text.lower() in concept
    ]


def fasthpocr_finder(obo: Path, longest: bool, folder: Path) -> Finder:
    from FastHPOCR.cr.CRIndexKB import CRIndexKB
    from FastHPOCR.HPOAnnotator import HPOAnnotator
    from FastHPOCR.IndexHPO import IndexHPO

    members: dict[str, list[str]] = defaultdict(list)

    def members_of(_, cluster, clusters):
        """The peer scans its whole vocabulary for each cluster, which takes over ten minutes. This lists the same."""
        if not members:
            for word, its_cluster in clusters.items():
                members[its_cluster].append(word)
        return list(members[cluster])

    if not (folder / "hp.index").exists():
        CRIndexKB.compileClusterList = members_of
        (folder / "hp.obo").write_bytes(gzip.decompress(obo.read_bytes()))
        IndexHPO(str(folder / "hp.obo"), str(folder)).index()
    peer = HPOAnnotator(str(folder / "hp.index"))
    return lambda texts: [
        Mention(number, found.getStartOffset(), found.getEndOffset(), found.getHPOUri())
        for number, text in enumerate(texts)
        for found in peer.annotate(text, longestMatch=longest)
    ]


def score(documents: list[dict], mentions: list[Mention], ids: set[str]) -> str:
    """Return precision, recall and F1."""
    labels = [
        {
            (span["start"], span["end"], span["concept"], span.get("normal", False))
            for span in document["spans"]
            if span["concept"] in ids
        }
        for document in documents
    ]
    labels_normal = any(span.get("normal") for document in documents for span in document["spans"])
    right, wrong, found = 0, 0, set()
    for one in (mention for mention in mentions if mention.concept in ids):
        same = [
            its for its in labels[one.document] if its[2] == one.concept and its[0] < one.end and one.start < its[1]
        ]
        if findings := [(one.document, its) for its in same if not its[3]]:
            right += 1
            found.update(findings)
        elif not same and not (one.negated and labels_normal):
            wrong += 1
    precision, recall = right / (right + wrong), len(found) / sum(not its[3] for each in labels for its in each)
    return f"{precision:.2f}, {recall:.2f}, {2 * precision * recall / (precision + recall):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    obo = data / "vocabulary" / "hp.obo.gz"
    hpo = from_obo(obo, roots=PHENOTYPIC_ABNORMALITY)
    finders = {
        "phenokit": phenokit_finder(hpo),
        "phenokit, `nested=True`": phenokit_finder(hpo, nested=True),
        "phenokit, `loose=False`": phenokit_finder(hpo, loose=False),
        "EntityRuler + negspacy": ruler_finder(hpo),
    }
    if find_spec("FastHPOCR"):
        with tempfile.TemporaryDirectory() as folder:
            finders["FastHPOCR"] = fasthpocr_finder(obo, False, Path(folder))
            finders["FastHPOCR, longest match"] = fasthpocr_finder(obo, True, Path(folder))
    parts = {}
    for name, file in SETS.items():
        documents = [
            json.loads(line)
            for line in gzip.decompress((data / "labelled" / f"{file}.jsonl.gz").read_bytes()).splitlines()
        ]
        parts[f"{name}, all {len(documents):,}"] = documents
        aside = list(filter(is_set_aside, documents))
        parts[f"the {len(aside)} set aside"] = aside
    print("| Precision, recall, F1 |", " | ".join(parts), "|\n|---|" + "---|" * len(parts))
    for name, find in finders.items():
        cells = [score(part, find([one["text"] for one in part]), set(hpo.concepts.index)) for part in parts.values()]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
