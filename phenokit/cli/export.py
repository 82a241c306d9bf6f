"""The ``export`` command."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from phenokit.cli import results
from phenokit.cli.cohort import saved_cohort
from phenokit.core.errors import InputError
from phenokit.core.output import mark_input

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()
_MOST_SHOWN = 30
# How each tool is told what the file holds: for cases and controls, and for probabilities.
_USES = {
    "plink2": ("plink2 --pheno {}", "plink2 --pheno {}"),
    "regenie": ("regenie --phenoFile {} --bt", "regenie --phenoFile {} --qt"),
    "saige": (
        "--phenoFile={} --sampleIDColinphenoFile=IID --traitType=binary",
        "--phenoFile={} --sampleIDColinphenoFile=IID --traitType=quantitative",
    ),
}


class Tool(StrEnum):
    """What the file is for."""

    PLINK2 = "plink2"
    REGENIE = "regenie"
    SAIGE = "saige"
    NOTE_NLP = "note-nlp"


@app.command()
def export(
    source: Annotated[
        Path, typer.Argument(help="A study.toml, a cohort file, a file of probabilities, or a folder of mentions.")
    ],
    tool: Annotated[Tool, typer.Option(case_sensitive=False, help="The tools code cases differently.")],
    out: Annotated[Path, typer.Option(help="The file to write; for note-nlp, a .csv or .parquet file.")],
    phenotype: results.Phenotypes = None,
    probability: Annotated[bool, typer.Option("--probability", help="Write a quantitative trait.")] = False,
    id_map: Annotated[Path | None, typer.Option(help="A table of patient_id, IID and optionally FID.")] = None,
    covariates: Annotated[Path | None, typer.Option(help="For SAIGE: patient_id and covariates.")] = None,
    min_cases: Annotated[int, typer.Option(min=0, help="Leave out a phenotype with fewer cases.")] = 10,
    notes: Annotated[list[str] | None, typer.Option(help="For note-nlp: the notes, to fill the snippets.")] = None,
    concept_map: Annotated[Path | None, typer.Option(help="For note-nlp: concept and OMOP concept_id.")] = None,
    first_id: Annotated[int, typer.Option(help="For note-nlp: the first note_nlp_id.")] = 1,
) -> None:
    """Write a phenotype file for PLINK 2, REGENIE or SAIGE, or mentions as OMOP's NOTE_NLP."""
    from phenokit.cohort import export_gwas, export_note_nlp, read_cohort

    mark_input(source)
    results.check_result(out)
    if any((phenotype, probability, id_map, covariates) if tool == Tool.NOTE_NLP else (notes, concept_map)):
        raise InputError(f"One of these options is not for {tool}. See `phenokit export --help`.")
    study = results.open_study(source)
    if tool == Tool.NOTE_NLP:
        from phenokit.io.reading import read_notes

        if (mentions := study.mentions if study else source) is None:
            raise InputError(f"{source} has no notes, so there are no mentions to export.")
        texts = read_notes(notes) if notes else None
        if study and not notes:
            texts = study.notes
        # A study has made sure that its notes are the annotated files, though a later release may clean them otherwise.
        strict = bool(notes or not study)
        rows = export_note_nlp(mentions, out, notes=texts, concept_map=concept_map, first_id=first_id, strict=strict)
        typer.echo(f"Wrote {rows:,} NOTE_NLP rows to {out}.")
        return

    if study:
        from phenokit.cohort import Evidence, build_cohort

        if saved := saved_cohort(study):
            typer.echo(f"Exporting the cohort in {saved}.")
            table = read_cohort(saved, phenotype, brief=not probability)
            if (study.features.patients.index.get_indexer(table["patient_id"].unique()) < 0).any():
                raise InputError(
                    f"{saved} has ids that the study lacks, as when a spreadsheet has saved it. "
                    "Run `phenokit cohort` again."
                )
        else:
            typer.echo("Exporting a cohort made with the defaults of `phenokit cohort`.")
            table = build_cohort(results.probabilities_of(study, phenotype), Evidence.of(study))
    else:
        table = _read(source, phenotype, probability)
    done = export_gwas(
        table, out, tool=tool.value, probability=probability, id_map=id_map, covariates=covariates, min_cases=min_cases
    )
    counts = done.phenotypes.reset_index()
    results.show_table([list(counts.columns), *counts.head(_MOST_SHOWN).astype(object).to_numpy().tolist()])
    if len(counts) > _MOST_SHOWN:
        typer.echo(f"  and {len(counts) - _MOST_SHOWN:,} more phenotypes")
    if done.unmapped:
        typer.echo(f"{done.unmapped:,} patients are not in the id map, and were left out.")
    typer.echo(f"Wrote {done.samples:,} samples. Use: {_USES[tool][probability].format(out)}")


def _read(path: Path, phenotypes: list[str] | None, probability: bool) -> "pd.DataFrame":
    from phenokit.cohort import read_cohort
    from phenokit.evaluation import as_probabilities
    from phenokit.io.tables.containers import open_table

    is_cohort = open_table(path, ["patient_id"]).has("status")
    return read_cohort(path, phenotypes, brief=not probability) if is_cohort else as_probabilities(path, phenotypes)
