"""What the bundled phenotypes count in notes when all of them are merged."""

import pandas as pd
import pytest

from phenokit import Annotator
from phenokit.dictionary import Dictionary, bundled_names

# Synthetic notes: a phenotype, a text, and the words of it that name the disease.
NOTES = [
    ("type_2_diabetes", "T2DM on metformin. Her diabetes is stable.", ["T2DM", "diabetes"]),
    ("type_2_diabetes", "Type 1 diabetes, gestational diabetes, diabetes insipidus, non-diabetic.", []),
    ("heart_failure", "HFpEF; HF with EF 55%.", ["HFpEF", "HF"]),
    ("heart_failure", "Weaned from HF to room air.", []),
    ("chronic_kidney_disease", "CKD3, now ESRD. eGFR by CKD-EPI.", ["CKD3", "ESRD"]),
    ("atrial_fibrillation", "AF on apixaban.", ["AF"]),
    ("atrial_fibrillation", "Patient AF is 50. AF soft and flat.", []),
    ("coronary_artery_disease", "CAD s/p CABG.", ["CAD", "CABG"]),
    ("coronary_artery_disease", "Mammogram read with computer-aided detection (CAD).", []),
    ("myocardial_infarction", "NSTEMI; prior MI with a stent.", ["NSTEMI", "MI"]),
    ("myocardial_infarction", "Lives in Flint, MI.", []),
    ("hypothyroidism", "Pretibial myxedema. Low thyroid-stimulating hormone.", []),
    ("hyperthyroidism", "A Graves speculum was placed. TSH is normal.", []),
    ("venous_thromboembolism", "Saddle PE. DVT prophylaxis. PE: lungs clear.", ["Saddle PE"]),
    ("peripheral_artery_disease", "PAD with low ABI. Heel pad is intact.", ["PAD"]),
    ("peripheral_artery_disease", "Floaters from a PVD in the left eye.", []),
    ("aortic_stenosis", "Echo shows severe AS. Pain is as severe as before.", ["severe AS"]),
    ("abdominal_aortic_aneurysm", "AAA screening. Thoracoabdominal aortic aneurysm.", []),
    ("cirrhosis", "Primary biliary cirrhosis, non-cirrhotic.", []),
    ("gerd", "Reflux on omeprazole. Vesicoureteral reflux. Anti-reflux precautions.", ["Reflux"]),
    ("ulcerative_colitis", "UC on mesalamine.", ["UC"]),
    ("ulcerative_colitis", "Seen at UC for a cough.", []),
    ("celiac_disease", "The celiac and mesenteric arteries are patent.", []),
    ("fatty_liver_disease", "Non-alcoholic fatty liver disease.", ["Non-alcoholic fatty liver disease"]),
    ("fatty_liver_disease", "Alcoholic fatty liver disease. Seen by Dr. Nash.", []),
    ("hepatitis_c", "Chronic HCV. Ordered hepatitis C RNA and HCV genotype.", ["HCV"]),
    ("hiv", "HIV test and HIV ELISA sent. HIV infected partner. Wears hearing aids.", []),
    ("sleep_apnea", "OSA on CPAP. Sleep apnea study reviewed.", ["OSA"]),
    ("glaucoma", "Glaucoma suspect with ocular hypertension.", []),
]


@pytest.fixture(scope="module")
def merged():
    return Dictionary.load(*bundled_names())


@pytest.fixture(scope="module")
def annotator(merged):
    return Annotator(merged)


def annotate(annotator, texts):
    ids = [str(number) for number in range(len(texts))]
    return annotator.annotate(pd.DataFrame({"patient_id": ids, "note_id": ids, "date": "2024-05-01", "text": texts}))


def surrogate(dictionary, name):
    return next(phenotype.nlp for phenotype in dictionary.phenotypes if phenotype.name == name)


@pytest.mark.parametrize(("name", "text", "expected"), NOTES)
def test_a_phenotype_counts_its_names_and_not_their_look_alikes(name, text, expected, merged, annotator):
    mentions = annotate(annotator, [text])
    assert mentions.text[mentions.concept.isin(surrogate(merged, name))].tolist() == expected


@pytest.mark.parametrize("name", bundled_names())
def test_each_name_of_a_disease_is_found_when_all_are_merged(name, merged, annotator):
    concepts = surrogate(merged, name)
    terms = Dictionary.load(name).terms
    terms = terms[terms.concept.isin(concepts)]
    texts = [f"{term}. {evidence.partition('|')[0]}" for term, evidence in zip(terms.term, terms.evidence, strict=True)]
    mentions = annotate(annotator, texts)
    found = set(mentions.note_id[mentions.concept.isin(concepts) & (mentions.start == 0)])
    assert [text for number, text in enumerate(texts) if str(number) not in found] == []


@pytest.mark.parametrize("name", bundled_names())
def test_merging_adds_no_name_to_a_disease(name, merged):
    def names(dictionary):
        terms = dictionary.terms[dictionary.terms.concept.isin(surrogate(merged, name))]
        return set(zip(terms.term.str.lower(), terms.evidence == "", strict=True))

    assert names(merged) == names(Dictionary.load(name))
