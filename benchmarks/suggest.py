"""Whether `suggest` finds terms that were removed: ``python -m benchmarks.suggest DATA [--half development]``.

A term can be removed if 11 patients have it affirmed, unless it is a look-alike, the disease's commonest name, or holds
another of its names. Ten such terms are drawn for each disease, or all if there are fewer, and removed together. One
that the remaining terms still find, as "wheeze" finds "wheezing", is not lacking, and is not scored. A
disease takes part if 30 patients have its commonest name. In the order of the alphabet, diseases go in turn to the half
for development and the half for testing.
"""

import argparse
import re
import warnings
from pathlib import Path

import pandas as pd

import phenokit as pk
from phenokit.dictionary import bundled_names
from phenokit.features.disclosure import FEWEST_TO_NAME
from phenokit.notes.text.words import fold, stem
from phenokit.review.suggestions import suggest
from phenokit.simulate.hospital import simulate_hospital

REMOVED, TOP, FEWEST_NAMED = 10, 30, 30


def plain(term):
    return " " + " ".join(stem(word) for word in re.findall(r"\w+", fold(term))) + " "


def affirmed(mentions):
    return mentions[~mentions[["negated", "family", "hypothetical"]].any(axis=1)]


def removable(dictionary, mentions):
    """Return the terms to remove, with the role of each, or None if the disease is too rare."""
    patients = mentions.groupby(mentions.term.astype(str).map(plain)).patient_id.nunique()
    terms = dictionary.terms.assign(plain=dictionary.terms.term.map(plain)).drop_duplicates("plain")
    terms["patients"] = terms.plain.map(patients).fillna(0)
    groups = terms.concept.map(dictionary.concepts.group)
    drugs = dictionary.members(*dictionary.groups.index[dictionary.groups.kind == "medication"])
    is_name = terms.concept.isin(dictionary.phenotypes[0].nlp)
    terms["role"] = terms.concept.isin(drugs).map({True: "drug", False: "other"}).mask(is_name, "name")
    names = terms[is_name]
    if names.patients.max() < FEWEST_NAMED:
        return None
    holds_name = terms.plain.map(lambda term: any(name in term and name != term for name in names.plain))
    terms = terms[(terms.patients >= FEWEST_TO_NAME) & ~groups.str.contains("look_?alike") & ~holds_name]
    terms = terms.drop(names.patients.idxmax(), errors="ignore")
    return terms.sample(min(REMOVED, len(terms)), random_state=0)


def without(dictionary, removed):
    terms = dictionary.terms[~dictionary.terms.term.map(plain).isin(removed.plain)]
    terms = terms.assign(group=terms.concept.map(dictionary.concepts.group))
    return pk.Dictionary.from_tables(terms=terms, spelling=dictionary.spelling)


def is_found(terms, annotator):
    """Tell of each term whether it is one whole mention."""
    ids = [str(number) for number in range(len(terms))]
    notes = pd.DataFrame({"patient_id": ids, "note_id": ids, "date": "2020-01-01", "text": terms.tolist()})
    return terms.isin(annotator.annotate(notes).text)


def measure(names, notes, codes, half, show):
    """Yield the rank of each removed term."""
    dictionaries = {name: pk.Dictionary.load(name) for name in sorted(names)}
    mentions = affirmed(pk.Annotator(pk.Dictionary.load(*dictionaries.values())).annotate(notes))
    drawn = {name: removable(dictionary, mentions) for name, dictionary in dictionaries.items()}
    diseases = [name for name, terms in drawn.items() if terms is not None and len(terms)]
    for name in diseases[half == "test" :: 2]:
        phenotype, rest = dictionaries[name].phenotypes[0], without(dictionaries[name], drawn[name])
        annotator = pk.Annotator(rest)
        removed = drawn[name][~is_found(drawn[name].term, annotator)]
        features = pk.build_features(notes=notes, codes=codes, mentions=annotator.annotate(notes), dictionary=rest)
        found = suggest(phenotype, features, pk.read_notes(notes), rest, top=1000)
        rank = {plain(text): at for at, text in reversed(list(enumerate(found.suggestion, 1)))}
        if show:
            print(name, "removed:", {term.term: rank.get(term.plain) for term in removed.itertuples()})
            print("  suggested:", ", ".join(found.suggestion[:TOP]), flush=True)
        for term in removed.itertuples():
            yield {"disease": name, "role": term.role, "rank": rank.get(term.plain)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["development", "test"], default="test")
    parser.add_argument("--show", action="store_true", help="print the removed terms and the suggestions")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pk.PhenokitWarning)
    hospital = simulate_hospital()
    public = pd.concat(pd.read_csv(path, dtype=str) for path in sorted((arguments.data / "notes").glob("*.csv.gz")))
    for title, records in {
        "Demo (synthetic)": (hospital.truth.columns, hospital.notes, hospital.codes),
        "Public notes": (bundled_names(), public[["patient_id", "note_id", "date", "text"]], None),
    }.items():
        ranks = pd.DataFrame(measure(*records, arguments.half, arguments.show)).astype({"rank": float})
        ranks = ranks.assign(removed=1, in_top_30=ranks["rank"] <= TOP, in_top_200=ranks["rank"] <= 200)
        table = ranks.groupby("role")[["removed", "in_top_30", "in_top_200"]].sum()
        table.loc["all"] = table.sum()
        print(f"\n{title}, {ranks.disease.nunique()} diseases\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
