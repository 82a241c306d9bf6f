"""Values read from the public notes, beside a plain regular expression: the first number after the name.

Notes are split in two by a checksum of their id. The rules were written on one half. With --read, each value and each
of the regular expression's numbers that phenokit does not give is printed in its context, to be judged.
"""

import argparse
import re
from pathlib import Path
from zlib import crc32

import pandas as pd

import phenokit as pk

DICTIONARIES = ["obesity", "hypertension", "heart_failure", "type_2_diabetes", "chronic_kidney_disease"]
NAMES = {
    "BMI": r"\bbmi|body mass index",
    "Blood pressure": r"\bbp|blood pressures?",
    "Ejection fraction": r"\b(?:lv)?ef|ejection fraction",
    "HbA1c": r"a1c",
    "eGFR": r"\be?gfr|glomerular filtration rate",
}
FIRST_NUMBER = r"\b[^\d.\n]{0,30}(\d+(?:\.\d+)?)"
CONTEXT = 45


def compare(notes: pd.DataFrame, annotator: pk.Annotator) -> pd.DataFrame:
    """Return one row for each name to which either method gives a number."""
    texts, mentions = notes.set_index("note_id")["text"], annotator.annotate(notes, workers=1)
    valued = mentions.dropna(subset="value")
    ours = {(row.note_id, row.end): row.value for row in valued.itertuples()}
    rows = []
    for measure, names in NAMES.items():
        for note, text in texts.items():
            for name in re.finditer(rf"(?:{names})(?![a-z])", text, re.IGNORECASE):
                plain = re.compile(FIRST_NUMBER).match(text, name.end())
                context = " ".join(text[max(name.start() - CONTEXT // 2, 0) : name.end() + CONTEXT].split())
                rows.append((measure, ours.get((note, name.end())), plain and float(plain[1]), context))
    table = pd.DataFrame(rows, columns=["measure", "phenokit", "regex", "context"])
    return table.dropna(subset=["phenokit", "regex"], how="all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["development", "held-out"], default="held-out")
    parser.add_argument("--read", action="store_true")
    arguments = parser.parse_args()
    notes = pd.concat([pd.read_csv(path, dtype=str) for path in sorted((arguments.data / "notes").glob("*.csv.gz"))])
    is_held_out = notes["note_id"].map(lambda note: crc32(note.encode()) % 2 == 1)
    table = compare(notes[is_held_out == (arguments.half == "held-out")], pk.Annotator(DICTIONARIES))

    print("| Measurement | phenokit | Regular expression | Both | The same number |\n|---|---:|---:|---:|---:|")
    for measure, rows in [*table.groupby("measure", sort=False), ("All", table)]:
        counts = [rows["phenokit"].count(), rows["regex"].count(), len(rows.dropna())]
        print(f"| {measure} | {' | '.join(map(str, counts))} | {(rows['phenokit'] == rows['regex']).sum()} |")
    if arguments.read:
        for row in table.sort_values("phenokit", key=pd.isna, kind="stable").itertuples():
            print(f"{row.phenokit:g}\t{row.regex:g}\t{row.context}")


if __name__ == "__main__":
    main()
