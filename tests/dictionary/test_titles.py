import random

import pytest

from phenokit.dictionary.classification import equivalents, icd_entries
from phenokit.dictionary.titles import names_in, term_key, terms_of, terms_of_entry


@pytest.mark.parametrize(
    ("title", "terms"),
    [
        ("Hypothyroidism, unspecified", ["hypothyroidism"]),
        ("Myasthenia gravis without (acute) exacerbation", ["myasthenia gravis"]),
        ("Pneumonia in diseases classified elsewhere", ["pneumonia"]),
        ("Effusion, unspecified joint", ["effusion of joint", "joint effusion"]),
        ("Immune thrombocytopenic purpura [ITP]", ["immune thrombocytopenic purpura", "ITP"]),
        ("Acute and chronic tonsillitis", ["acute and chronic tonsillitis", "chronic tonsillitis"]),
        ("Acute gastritis and duodenitis", ["acute gastritis and duodenitis", "acute gastritis"]),
        ("Other ill-defined conditions", []),
        ("Pain, unspecified", []),
        ("Bipolar", []),
    ],
)
def test_a_title_gives_what_a_clinician_writes(title, terms):
    assert terms_of(title) == terms


def test_a_bracket_after_a_name_is_a_synonym_only_if_it_names_the_disease():
    assert "female" not in names_in("Breast cancer [female]")
    assert names_in("Thiamine deficiency [Vitamin B1]") == ["thiamine deficiency", "vitamin b1 deficiency"]


@pytest.mark.parametrize(("code", "part"), [("Q25.49", "aortic arch"), ("S12.1", "axis")])
def test_a_part_of_the_body_is_no_term(code, part):
    entry = icd_entries()[f"ICD10CM:{code}"]
    assert part.capitalize() in entry.inclusions
    assert part not in terms_of_entry(entry)


def test_any_title_gives_terms_that_a_dictionary_takes():
    for entry in random.Random(0).sample(list(icd_entries().values()), 2000):
        for term in terms_of_entry(entry):
            assert term_key(term)
            assert "|" not in term


def test_the_mappings_go_both_ways():
    nine, ten = icd_entries()["ICD9CM:358.01"], icd_entries()["ICD10CM:G70.01"]
    assert (equivalents()[nine], equivalents()[ten]) == ([[ten]], [[nine]])
