"""Abbreviations and look-alikes of the rheumatic, neurological, psychiatric and malignant phenotypes."""

import pandas as pd
import pytest

from phenokit import Annotator
from phenokit.dictionary import Dictionary

# Synthetic notes: a phenotype, a text, and the words of it that name the disease.
NOTES = [
    ("rheumatoid_arthritis", "RA, on methotrexate. Sat 97% on RA, later 95% RA. RA pressure is 5.", ["RA"]),
    ("rheumatoid_arthritis", "The RA is dilated.", []),
    ("rheumatoid_arthritis", "Juvenile rheumatoid arthritis.", []),
    ("lupus", "Lupus nephritis. Lupus anticoagulant sent. Discoid lupus.", ["Lupus nephritis"]),
    ("gout", "Gouty arthritis, not pseudogout.", ["Gouty arthritis"]),
    ("osteoarthritis", "OA of the knee.", ["OA"]),
    ("osteoarthritis", "The head was delivered OA.", []),
    ("ankylosing_spondylitis", "AS with sacroiliitis.", ["AS"]),
    ("ankylosing_spondylitis", "Severe AS on echo.", []),
    ("psoriasis", "PsA and psoriasis. PSA is 2.", ["PsA", "psoriasis"]),
    ("multiple_sclerosis", "MS, on Ocrevus. Takes MS Contin.", ["MS"]),
    ("multiple_sclerosis", "Possible multiple sclerosis. MS: alert.", ["multiple sclerosis"]),
    ("parkinsons_disease", "PD, on Sinemet.", ["PD"]),
    ("parkinsons_disease", "Wolff-Parkinson-White syndrome. PD catheter in place.", []),
    ("migraine", "Migraines. Takes Excedrin Migraine.", ["Migraines"]),
    ("bipolar_disorder", "She is bipolar, on lithium. Bipolar cautery was used.", ["bipolar"]),
    ("depression", "History of depression, bipolar, schizophrenia.", ["depression"]),
    ("anxiety_disorder", "Anxious to go home. Seems anxious. GAD-7 given.", []),
    ("autism", "ASD with a left-to-right shunt.", []),
    ("alcohol_use_disorder", "ETOH abuse. Has an alcoholic drink daily.", ["ETOH abuse"]),
    ("colorectal_cancer", "Colon cancer screening. Rectal cancer.", ["Rectal cancer"]),
    ("melanoma", "Non-melanoma skin cancer. Uveal melanoma.", []),
]


@pytest.mark.parametrize(("name", "text", "expected"), NOTES)
def test_only_the_disease_counts(name, text, expected):
    dictionary = Dictionary.load(name)
    notes = pd.DataFrame({"patient_id": ["p"], "note_id": ["n"], "date": ["2020-01-01"], "text": [text]})
    mentions = Annotator(dictionary).annotate(notes)
    counted = mentions[mentions.concept.isin(dictionary.phenotypes[0].nlp)]
    assert [text[start:end] for start, end in zip(counted.start, counted.end, strict=True)] == expected
