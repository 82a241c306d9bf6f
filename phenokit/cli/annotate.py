"""The ``annotate`` command."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from phenokit.cli.inputs import Inputs, with_input_options
from phenokit.core.errors import PhenokitWarning

app = typer.Typer()


@app.command()
@with_input_options
def annotate(
    inputs: Inputs,
    notes: Annotated[list[str], typer.Argument(help="Files, folders or globs of notes, or an export's folder.")],
    dictionary: Annotated[list[str], typer.Option(help="A bundled name or a path. Repeat to merge several.")],
    out: Annotated[Path, typer.Option(help="The folder for the mentions. Run again to resume.")],
    workers: Annotated[int | None, typer.Option(min=1, help="The cores to use. All, if left out.")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Annotate on this Dask scheduler.")] = None,
    loose: Annotated[bool, typer.Option(help='Also find a term rephrased, as in "carcinoma of the breast".')] = True,
    nested: Annotated[bool, typer.Option("--nested", help="Also give a term that lies within a longer one.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace mentions made from a changed input or dictionary.")
    ] = False,
) -> None:
    """Find a dictionary's concepts in notes, with negation, subject and history."""
    import phenokit as pk
    from phenokit.features.accounting import describe_table

    records = inputs.notes(notes)
    annotator = pk.Annotator(pk.Dictionary.load(*dictionary), loose=loose, nested=nested)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"[\d,]+ notes? w\w+ skipped", PhenokitWarning)  # the summary says it
        summary = annotator.annotate_to(records, out, workers=workers, cluster=cluster, overwrite=overwrite)
    for line in (describe_table("notes", summary.accounting), *summary.describe()):
        typer.echo(line)
