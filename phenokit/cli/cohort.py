"""The ``cohort`` command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phenokit.cli import results
from phenokit.core.errors import InputError, listing
from phenokit.core.output import atomic_file

if TYPE_CHECKING:
    import pandas as pd

    from phenokit.study import Study

app = typer.Typer()
_MOST_CSV_ROWS = 5_000_000
_MOST_SHOWN = 30
_SETTINGS = ".settings.json"


@app.command()
def cohort(
    source: Annotated[Path, typer.Argument(help="A study.toml that has been run.")],
    phenotype: results.Phenotypes = None,
    threshold: results.Thresholds = None,
    target_ppv: results.TargetPpv = None,
    target_specificity: results.TargetSpecificity = None,
    labels: results.LabelFiles = None,
    key: results.Key = None,
    control_below: Annotated[
        float | None, typer.Option(help="A control's probability is lower. [default: 0.5]")
    ] = None,
    min_visits: Annotated[
        int | None, typer.Option(help="A control's days with a code or note. [default: 2; 0 for the phecode rule]")
    ] = None,
    min_years: Annotated[float, typer.Option(help="The years from a control's first record to the last.")] = 0.0,
    phecode_rule: Annotated[bool, typer.Option("--phecode-rule", help="Call cases by their codes alone.")] = False,
    min_days: Annotated[
        int | None, typer.Option(help="For the phecode rule, a case's days with the code. [default: 2]")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv or .parquet file. [default: in the study's output]")] = None,
) -> None:
    """Call each patient a case, a control or excluded, with the reason and the first date of evidence."""
    from phenokit import cohort as cohorts
    from phenokit import write_cohort

    targeted = target_ppv is not None or target_specificity is not None
    if targeted + bool(threshold) + phecode_rule > 1 or (phecode_rule and control_below is not None):
        raise InputError("Cases come from thresholds, from a target or from the phecode rule. Give only one of them.")
    if labels and not targeted:
        raise InputError("Labels serve to choose a threshold. Add --target-ppv or --target-specificity.")
    if min_days is not None and not phecode_rule:
        raise InputError("--min-days goes with --phecode-rule. For a control's record, give --min-visits.")
    results.check_result(out, ".csv", ".parquet")
    study = results.require_study(source)
    evidence = cohorts.Evidence.of(study)
    usual_visits = 0 if phecode_rule else 2
    rule: dict[str, Any] = {"min_visits": usual_visits if min_visits is None else min_visits, "min_years": min_years}
    if phecode_rule:
        rule["min_days"] = 2 if min_days is None else min_days
        table = cohorts.phecode_rule(evidence, phenotype, **rule)
    else:
        probabilities = results.probabilities_of(study, phenotype)
        cuts = results.parse_thresholds(threshold, probabilities.columns)
        if targeted:
            known = results.labels_of(study, labels, key, phenotype)
            cuts = _thresholds_for_target(probabilities, known, target_ppv, target_specificity)
        rule |= {"control_below": control_below, "threshold": cuts}
        table = cohorts.build_cohort(probabilities, evidence, **rule)
    name = "cohort_phecode_rule" if phecode_rule else "cohort"
    out = out or study.out / f"{name}.{'csv' if len(table) <= _MOST_CSV_ROWS else 'parquet'}"
    record = {"run": study.fingerprint, "target_ppv": target_ppv, "target_specificity": target_specificity} | rule
    with atomic_file(_settings_of(out)) as draft:
        draft.write_text(json.dumps({k: v for k, v in record.items() if v is not None}, indent=1), encoding="utf-8")
        write_cohort(table, out)
    _show_counts(table)
    typer.echo(f"Wrote {out}, and its thresholds and rules to {_settings_of(out).name}.")


def _thresholds_for_target(
    probabilities: "pd.DataFrame", labels: "pd.DataFrame", ppv: float | None, specificity: float | None
) -> dict[str, float]:
    """Choose and print each phenotype's threshold, refusing a phenotype for which none reaches the target."""
    from phenokit.evaluation import choose_threshold

    chosen = choose_threshold(probabilities, labels, ppv=ppv, specificity=specificity)
    results.show_thresholds(chosen.assign(model=""))
    cuts: dict[str, float] = chosen.dropna(subset="threshold").set_index("phenotype")["threshold"].to_dict()
    if unmet := [name for name in probabilities.columns if name not in cuts]:
        raise InputError(
            f"No threshold is known to reach the target for {listing(unmet)}. Label its charts, lower the "
            "target, or pick the other phenotypes with --phenotype."
        )
    return cuts


def saved_cohort(study: "Study") -> Path | None:
    """Return the cohort that was last written to a study's output, having made sure that it is of the present run."""
    saved = [path for path in (study.out / "cohort.csv", study.out / "cohort.parquet") if path.exists()]
    if (newest := max(saved, key=lambda path: path.stat().st_mtime_ns, default=None)) is None:
        return None
    if not _settings_of(newest).is_file() or study.fingerprint.encode() not in _settings_of(newest).read_bytes():
        raise InputError(f"{newest} was not made from the study's last run. Run `phenokit cohort` again.")
    return newest


def _settings_of(cohort: Path) -> Path:
    return cohort.expanduser().with_name(cohort.name + _SETTINGS)


def _show_counts(table: "pd.DataFrame") -> None:
    from phenokit.cohort.status import REASONS, STATUSES

    names = table["phenotype"].cat.categories
    shown = table.head(len(table) // len(names) * _MOST_SHOWN)
    rows: list[list[object]] = [["phenotype", "cases", "controls", "excluded", "why"]]
    for name, reasons in shown.groupby("phenotype", observed=True)["reason"]:
        counts = reasons.value_counts()
        totals = [sum(int(n) for reason, n in counts.items() if REASONS[reason] == status) for status in STATUSES]
        why = "; ".join(f"{n:,} {reason}" for reason, n in counts.items() if n and REASONS[reason] == "excluded")
        rows.append([name, *totals, why])
    results.show_table(rows)
    if unrecorded := int((table["reason"] == "high probability without code or mention").sum()):
        typer.echo(f"Cases with no code or mention of their phenotype: {unrecorded:,}. Their reason says so.")
    if len(names) > _MOST_SHOWN:
        typer.echo(f"  and {len(names) - _MOST_SHOWN:,} more phenotypes")
