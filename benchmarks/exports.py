"""Each public export, through ``phenokit features --export``, against a count made with pandas alone.

Run as ``python -m benchmarks.exports DATA``. Every patient's count of every code, and of days of care, must agree.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from phenokit.features.table import FeatureTable


def load(folder, name):
    return pd.read_csv(folder / f"{name}.csv.gz", dtype=str, keep_default_na=False, na_values=[""])


def events(patient, day, system, code):
    return pd.DataFrame({"patient": patient, "day": day.str[:10], "system": system, "code": code})


def mimic(folder):
    folder = folder / "hosp"
    dx = load(folder, "diagnoses_icd").merge(load(folder, "admissions")[["hadm_id", "admittime"]])
    px, rx, omr = (load(folder, name) for name in ("procedures_icd", "prescriptions", "omr"))
    tables = [
        events(dx.subject_id, dx.admittime, "ICD" + dx.icd_version + "CM", dx.icd_code),
        events(px.subject_id, px.chartdate, px.icd_version.map({"9": "ICD9PROC", "10": "ICD10PCS"}), px.icd_code),
        events(rx.subject_id, rx.starttime.fillna(rx.stoptime), "DRUG", rx.drug),
        events(omr.subject_id, omr.chartdate, "MIMIC_OMR", omr.result_name),
    ]
    return tables, load(folder, "patients").subject_id


def omop(folder):
    concepts = load(folder, "concept").set_index("concept_id")
    # The export lacks the standard concepts. The ICD versions come from the MIMIC-IV tables that it was made from,
    # by patient and code, and not from the concept ids that phenokit goes by.
    people = load(folder, "person")
    original = load(folder.with_name("mimic_iv_demo") / "hosp", "diagnoses_icd")
    original["person_id"] = original.subject_id.map(people.set_index("person_source_value").person_id)
    versions = original.groupby(["person_id", "icd_code"]).icd_version.first().to_dict()
    tables = []
    for name, day in [
        ("condition_occurrence", "condition_start_date"),
        ("drug_exposure", "drug_exposure_start_date"),
        ("procedure_occurrence", "procedure_date"),
    ]:
        table, domain = load(folder, name), name.partition("_")[0]
        own = [f"{domain}_{part}" for part in ("source_value", "source_concept_id", "concept_id")]
        coded = []
        for person, value, source, standard in table[["person_id", *own]].itertuples(index=False):
            known = [
                one for one in ((standard, source) if domain == "drug" else (source, standard)) if one in concepts.index
            ]
            if domain == "condition" and source not in concepts.index:
                coded.append((f"ICD{versions[person, value.strip()]}CM", value))
            elif known:
                coded.append((concepts.vocabulary_id[known[0]], concepts.concept_code[known[0]]))
            else:
                coded.append(("LOCAL", value) if standard == "0" else ("OMOP", standard))
        tables.append(events(table.person_id, table[day], *map(list, zip(*coded, strict=True))))
    return tables, people.person_id


def fhir(folder):
    def resources(name):
        with gzip.open(folder / f"{name}.000.ndjson.gz") as file:
            return pd.json_normalize([json.loads(line) for line in file])

    tables = []
    for name, day, system, concept in [
        ("Condition", "recordedDate", "SNOMED", "code"),
        ("MedicationRequest", "authoredOn", "RXNORM", "medicationCodeableConcept"),
        ("Procedure", "performedPeriod.start", "SNOMED", "code"),
    ]:
        table = resources(name).explode(f"{concept}.coding")
        codes = table[f"{concept}.coding"].map(lambda coding: coding["code"])
        tables.append(events(table["subject.reference"].str.removeprefix("Patient/"), table[day], system, codes))
    notes = resources("DocumentReference")  # most are marked as superseded, but none replaces another
    patients = notes["subject.reference"].str.removeprefix("Patient/")
    tables.append(events(patients, notes["context.period.start"], None, None))
    return tables, resources("Patient").id


def synthea(folder):
    systems = {"conditions": "SNOMED", "procedures": "SNOMED", "medications": "RXNORM", "observations": "LOINC"}
    tables = {name: load(folder, name).rename(columns={"DATE": "START"}) for name in systems}
    found = [events(table.PATIENT, table.START, systems[name], table.CODE) for name, table in tables.items()]
    return found, load(folder, "patients").Id


def comparable(names):
    """Leave out what is only spelling: case, spacing and the dot of an ICD code."""
    names = names.str.upper().str.split().str.join(" ")
    return names.where(~names.str.startswith("ICD"), names.str.replace(".", ""))


def expected_counts(tables):
    rows = pd.concat(tables, ignore_index=True)
    coded = rows.dropna()
    coded = coded.assign(feature=comparable(coded.system + ":" + coded.code.str.strip()))
    counts = coded.groupby(["patient", "feature"]).day.nunique().to_dict()
    return counts | {(patient, "HU"): days for patient, days in rows.groupby("patient").day.nunique().items()}


def cpu_seconds():
    return os.times().children_user + os.times().children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    root = parser.parse_args().data / "exports"
    counters = {"mimic_iv_demo": mimic, "mimic_iv_demo_omop": omop, "smart_bulk_fhir_10": fhir, "synthea_csv": synthea}
    print("| Export | Patients | Features | Counts compared | Counts that differ | CPU s |\n|---|---|---|---|---|---|")
    agree = True
    for name, counter in counters.items():
        with tempfile.TemporaryDirectory() as scratch:
            out, started = Path(scratch, "features.parquet"), cpu_seconds()
            command = [sys.executable, "-m", "phenokit", "features", "--export", root / name, "--out", out]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            seconds, table = cpu_seconds() - started, FeatureTable.load(out)
        cells = table.matrix.tocoo()
        places = zip(
            table.patients.index[cells.row], comparable(table.features.index.to_series()).iloc[cells.col], strict=True
        )
        # Ingredients are counted beside the export's own codes, and benchmarks.drugs checks them.
        found = {
            place: count
            for place, count in zip(places, cells.data, strict=True)
            if not place[1].startswith("INGREDIENT:")
        }
        tables, patients = counter(root / name)
        expected = expected_counts(tables)
        differ = sum(found.get(place) != expected.get(place) for place in found.keys() | expected.keys())
        agree &= not differ and set(patients) == set(table.patients.index)
        print(f"| {name} | {table.shape[0]} | {table.shape[1]:,} | {len(expected):,} | {differ} | {seconds:.1f} |")
    sys.exit(0 if agree else "The counts or the patients differ.")


if __name__ == "__main__":
    main()
