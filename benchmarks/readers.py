"""Speed and memory of the readers, beside pandas doing the same job.

Run as ``python -m benchmarks.readers DATA [--scale 0.1]``. At scale 1 there are 10 million synthetic code rows and
100,000 notes, which are the MTSamples texts under new ids. Each line runs in a new process, on one core.
"""

import argparse
import base64
import json
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from phenokit.io import as_records
from phenokit.io.reading import read_codes, read_notes


def write_codes(folder, rows):
    random = np.random.default_rng(0)
    vocabulary = pa.array([f"{'FIJKLM'[n % 6]}{n // 6 % 100:02}{n // 600}" for n in range(15_000)])
    days = pd.date_range("2005-01-01", "2024-12-31")
    day = random.integers(0, len(days), rows)
    table = pa.table(
        {
            "patient_id": pa.array(random.integers(10**7, 10**7 + max(rows // 100, 1), rows)).cast(pa.string()),
            "date": pa.array(days.strftime("%Y-%m-%d")).take(day),
            "system": pa.repeat("ICD10CM", rows),
            "code": vocabulary.take((len(vocabulary) * random.random(rows) ** 3).astype(int)),
        }
    )
    bare = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(table, folder / "codes.csv", bare)
    pyarrow.csv.write_csv(table, folder / "quoted.csv")
    pyarrow.parquet.write_table(table.set_column(1, "date", table["date"].cast(pa.date32())), folder / "codes.parquet")
    times = pa.array(pd.date_range("2005-01-01", periods=1440, freq="min").strftime("%I:%M %p").tolist())
    stamps = pa.compute.binary_join_element_wise(
        pa.array(days.strftime("%m/%d/%Y").tolist()).take(day), times.take(random.integers(0, 1440, rows)), " "
    )
    pyarrow.csv.write_csv(table.set_column(1, "date", stamps), folder / "us.csv", bare)


def write_notes(folder, data, count):
    texts = pd.read_csv(data / "notes" / "mtsamples.csv.gz")["text"]
    numbers = np.arange(count)
    notes = pd.DataFrame({"patient_id": numbers // 20, "note_id": numbers, "date": "2020-03-25"}).astype(str)
    notes["text"] = texts.to_numpy(object)[numbers % len(texts)]
    notes.to_csv(folder / "notes.csv", index=False)
    notes.to_parquet(folder / "notes.parquet", use_dictionary=False)
    notes.to_json(folder / "notes.jsonl", orient="records", lines=True)
    lines = notes.assign(text=notes["text"].str.findall(r"(?s).{1,1000}")).explode("text")
    lines["line"] = lines.groupby("note_id").cumcount() + 1
    lines = lines.rename(columns={"patient_id": "pat_id", "text": "note_text"}).sample(frac=1, random_state=0)
    lines.to_csv(folder / "epic.csv", index=False)
    html = notes["text"].str.replace("<", "&lt;").str.replace(".,", ".</p><p>")
    notes.assign(text="<html><p>" + html).to_csv(folder / "html.csv", index=False)
    notes.assign(text=r"{\rtf1 " + notes["text"].str.replace(".,", r".\par ") + "}").to_csv(
        folder / "rtf.csv", index=False
    )
    (folder / "texts").mkdir()
    with (folder / "fhir.ndjson").open("w") as fhir, (folder / "rpdr.txt").open("w", encoding="utf-8") as rpdr:
        rpdr.write("EMPI|Report_Number|Report_Date_Time|Report_Text\n")
        for patient, note, day, text in notes.itertuples(index=False):
            rpdr.write(f"{patient}|{note}|3/25/2020 1:00:00 PM|\n{text}\n[report_end]\n")
            attachment = {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}
            resource = {"resourceType": "DocumentReference", "id": note, "subject": {"reference": f"Patient/{patient}"}}
            fhir.write(json.dumps(resource | {"date": day, "content": [{"attachment": attachment}]}) + "\n")
            (folder / "texts" / f"{patient}_{day}_{note}.txt").write_text(text, "utf-8")
    return sum(len(text.encode()) for text in notes["text"]) / 1e6


def with_phenokit(kind, path):
    return sum(map(len, {"notes": read_notes, "codes": read_codes}[kind](path).batches()))


def with_pandas(kind, path):
    """Read, parse dates, and dot codes or drop repeated notes, as a user's own script would."""
    if path.suffix == ".jsonl":
        table = pd.read_json(path, lines=True, dtype=False)
    else:
        table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str)
    table["date"] = pd.to_datetime(table["date"], format="%m/%d/%Y %I:%M %p" if path.stem == "us" else None)
    if kind == "notes":
        return len(table.drop_duplicates(["patient_id", "note_id"]))
    table["code"] = table["code"].map({code: f"{code[:3]}.{code[3:]}" for code in table["code"].unique()})
    return len(table)


def measure(reader, kind, path):
    started = time.process_time()
    rows = reader(kind, path)
    seconds = time.process_time() - started
    # getrusage would report the parent's peak, which a child inherits.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return rows, seconds, int(peak[1]) / 1e3


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    counts = {"codes": int(10_000_000 * arguments.scale), "notes": int(100_000 * arguments.scale)}
    cases = [
        ("codes", "CSV", "codes.csv", True),
        ("codes", "CSV, every cell quoted", "quoted.csv", True),
        ("codes", "CSV, US timestamps", "us.csv", True),
        ("codes", "Parquet", "codes.parquet", True),
        ("notes", "CSV", "notes.csv", True),
        ("notes", "Parquet", "notes.parquet", True),
        ("notes", "JSON Lines", "notes.jsonl", True),
        ("notes", "FHIR", "fhir.ndjson", False),
        ("notes", "Epic, lines shuffled", "epic.csv", False),
        ("notes", "RPDR", "rpdr.txt", False),
        ("notes", "one file each", "texts", False),
        ("notes", "HTML in CSV", "html.csv", False),
        ("notes", "RTF in CSV", "rtf.csv", False),
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_codes(folder, counts["codes"])
        amounts = {"codes": counts["codes"] / 1e6, "notes": write_notes(folder, arguments.data, counts["notes"])}
        print(f"{counts['codes']:,} code rows; {counts['notes']:,} notes, {amounts['notes']:.0f} MB of text.\n")
        print("| Input | phenokit | Peak MB | pandas | Peak MB |\n|---|---|---|---|---|")
        for kind, label, file, has_peer in cases:
            cells = []
            for reader in (with_phenokit, with_pandas)[: 1 + has_peer]:
                rows, seconds, peak = in_new_process(measure, reader, kind, folder / file)
                assert rows == counts[kind], f"{reader.__name__} read {rows:,} rows of {file}"
                speed = amounts[kind] / seconds
                cells += [f"{speed:.1f} million rows/s" if kind == "codes" else f"{speed:.0f} MB/s", f"{peak:,.0f}"]
            print(f"| {kind}, {label} | {' | '.join([*cells, '', ''][:4])} |", flush=True)
    note = pd.DataFrame({"patient_id": ["1"], "note_id": ["1"], "date": ["2020-03-25"], "text": ["Itchy rash."]})
    started = time.process_time()
    for _ in range(1000):
        list(as_records(note, "notes").batches())
    print(f"\nA DataFrame of one note takes {time.process_time() - started:.2f} ms.")


if __name__ == "__main__":
    main()
