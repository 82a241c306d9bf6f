import pytest
from typer.testing import CliRunner

import phenokit as pk
from phenokit.cli.dictionary import commands


def printed(*arguments):
    return CliRunner().invoke(commands, arguments, catch_exceptions=False).output


def test_show_gives_names_terms_origin_and_differences():
    text = printed("show", "gout")
    for part in ("M1A*       Chronic gout", "podagra", "model-written", "Counted: Lead-induced chronic gout is gout."):
        assert part in text
    assert "Acute gouty arthropathy" in printed("show", "gout", "--every-code")
    assert "model-written" in printed("show", "asthma")


@pytest.mark.parametrize(
    ("typed", "meant"), [("astma", "asthma"), ("Heart Failure", "heart_failure"), ("diabetis", "type_2_diabetes")]
)
def test_a_mistyped_name_suggests_the_nearest(typed, meant):
    with pytest.raises(pk.InputError, match=f"Did you mean .*'{meant}'"):
        pk.Dictionary.load(typed)


def test_a_draft_is_shown_and_never_replaces_edits_or_hides_a_bundled_dictionary(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Near misses" in printed("draft", "myasthenia", "gravis")
    assert "This is a draft" in printed("show", "myasthenia_gravis")
    with pytest.raises(pk.InputError, match="--overwrite"):
        printed("draft", "myasthenia gravis")
    assert "phenokit dictionary show gout" in printed("draft", "gout")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gout_draft", "myasthenia_gravis"]
