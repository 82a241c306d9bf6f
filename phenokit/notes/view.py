"""Showing notes with their mentions, flags and cues, in a notebook or a web page."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError, listing
from phenokit.core.output import StrPath, atomic_file
from phenokit.core.schema import FLAGS
from phenokit.io import RecordsLike, as_records
from phenokit.jobs.chunks import numbered

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span

    from phenokit.notes.annotator import Annotator

_STYLE = """
.pk { font: 15px/1.5 system-ui, sans-serif; color: #1c2024; background: #fff; max-width: 60em; padding: .5em 1em }
.pk h2 { font-size: 1.1em; margin: 1.2em 0 .3em }
.pk-note { white-space: pre-wrap; overflow-wrap: anywhere; line-height: 2 }
.pk-note { border-left: 3px solid #d0d5da; padding: 0 1em }
.pk mark { color: inherit; background: #c9efd2; border-radius: .25em; padding: .15em .2em }
.pk mark[data-flags]::after { content: attr(data-flags); font: 600 .7em system-ui; margin-left: .5em; color: #3b4148 }
.pk mark.uncertain { background: #fdeeb3 } .pk mark.historical { background: #d5e6fb }
.pk mark.hypothetical { background: #e3e5e8 } .pk mark.family { background: #e8dafa }
.pk mark.negated { background: #fbd5d2 }
.pk u { text-decoration: underline dotted 2px; text-underline-offset: .25em; font-weight: 600 }
.pk table { border-collapse: collapse; margin: 1em 0; font-size: .9em }
.pk th, .pk td { text-align: left; padding: .2em 1.2em .2em 0; border-bottom: 1px solid #e3e5e8; vertical-align: top }
"""
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Mentions</title>
"""
_HEADINGS = ("Mention", "Concept", "Term", "Section", "Flags and cues")


@dataclass(frozen=True, repr=False)
class View:
    """Annotated notes as HTML, with no script and no outside resource. A notebook displays it.

    Attributes
    ----------
    html : str
        The fragment to embed. It holds note text, escaped.
    """

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def save(self, path: StrPath) -> None:
        """Write a web page that only its owner can read."""
        with atomic_file(path) as draft:
            draft.write_text(_PAGE + self.html, encoding="utf-8", errors="replace")


def view(notes: "Doc | Mapping[str, Doc]") -> View:
    """Show a note with its mentions marked, its cues underlined, and a table of both.

    Parameters
    ----------
    notes
        A ``Doc`` from `Annotator.nlp`, or from any pipeline with phenokit's component; or several, by title.

    Returns
    -------
    View
        A notebook displays it, and its ``save`` writes a web page.

    Examples
    --------
    >>> import phenokit as pk
    >>> page = view(pk.Annotator("asthma").nlp("Denies asthma. FEV1 <80%."))
    >>> 'data-flags="negated"' in page.html and "&lt;80%" in page.html
    True
    """
    docs = notes if isinstance(notes, Mapping) else {"": notes}
    if not all(hasattr(doc, "ents") for doc in docs.values()):
        raise InputError("view shows an annotated note. Give it annotator.nlp(text).")
    key = " ".join(f'<mark class="{flag}">{flag}</mark>' for flag in ("affirmed", *FLAGS))
    body = "".join(
        (f"<h2>{escape(str(title))}</h2>" if title != "" else "")
        + f'<div class="pk-note">{"".join(_marked_text(doc))}</div>{_table(doc)}'
        for title, doc in docs.items()
    )
    # Without these classes a notebook typesets whatever lies between two dollar signs.
    classes = "pk tex2jax_ignore mathjax_ignore"
    return View(f'<style>{_STYLE}</style><div class="{classes}"><p>{key} <u>cue</u></p>{body}</div>')


def view_notes(annotator: "Annotator", notes: RecordsLike, note_ids: Iterable[str] = (), first: int = 20) -> View:
    """Show the notes with these ids or, without ids, the `first` notes that have a mention.

    Parameters
    ----------
    annotator : Annotator
        Finds and flags the mentions.
    notes : Records or DataFrame
        As in `Annotator.annotate`. They are read only as far as is needed.
    note_ids : str or several, optional
        The notes to show. An id that no note has is an error.
    first : int, default 20
        How many notes to show when no id is given.

    Returns
    -------
    View
        As from `view`, with each note under its id, patient and date.

    Examples
    --------
    >>> import pandas as pd, phenokit as pk
    >>> notes = pd.DataFrame({"patient_id": ["1"], "note_id": ["a"], "date": ["2024-05-01"], "text": ["Asthma."]})
    >>> "Note a, patient 1, 2024-05-01" in view_notes(pk.Annotator("asthma"), notes).html
    True
    """
    ids = [note_ids] if isinstance(note_ids, str) else list(map(str, note_ids))
    missing, chosen = set(ids), []
    for batch in as_records(notes, "notes").batches():
        if ids:
            chosen += batch.filter(pc.is_in(batch["note_id"], pa.array(ids, pa.string()))).to_pylist()
            missing.difference_update(row["note_id"] for row in chosen)
        else:
            chosen += _with_mentions(annotator, batch)[: first - len(chosen)].to_pylist()
        if not missing if ids else len(chosen) >= first:
            break
    if missing:
        raise InputError(f"The notes have no note_id {listing(sorted(missing))}. Check the id.")
    if not chosen:
        raise InputError("No note mentions a term of the dictionary. Give the id of a note to see it all the same.")
    title = "Note {note_id}, patient {patient_id}, {date}"
    return view({title.format_map(row).removesuffix(", None"): annotator.nlp(row["text"]) for row in chosen})


def _with_mentions(annotator: "Annotator", notes: pa.RecordBatch) -> pa.RecordBatch:
    rows = annotator.annotate_batch(numbered(notes))["note_id"].unique()
    return notes.take(rows.cast(pa.int32()))


def _cues(entity: "Span") -> dict[str, tuple[int, int]]:
    return getattr(entity._, "cues", None) or {}


def _reasons(entity: "Span", text: str) -> str:
    return "; ".join(f"{flag}: {text[start:end]}" for flag, (start, end) in _cues(entity).items())


def _marked_text(doc: "Doc") -> Iterator[str]:
    """Yield the text in pieces. Cues may overlap each other and mentions, so they are cut at every boundary."""
    text = doc.text
    opening = {entity.start_char: entity for entity in doc.ents}
    closing = {entity.end_char for entity in doc.ents}
    depth: dict[int, int] = {}
    for start, end in {cue for entity in opening.values() for cue in _cues(entity).values()}:
        depth[start], depth[end] = depth.get(start, 0) + 1, depth.get(end, 0) - 1
    cues_open = 0
    for start, end in pairwise(sorted({0, len(text), *opening, *closing, *depth})):
        if (entity := opening.get(start)) is not None:
            flags = " ".join(_cues(entity))
            flagged = f' class="{flags}" data-flags="{flags}"' if flags else ""
            yield f'<mark{flagged} title="{escape(f"{entity.label_} {_reasons(entity, text)}".strip())}">'
        cues_open += depth.get(start, 0)
        yield f"<u>{escape(text[start:end])}</u>" if cues_open else escape(text[start:end])
        if end in closing:
            yield "</mark>"


def _table(doc: "Doc") -> str:
    text, rows = doc.text, []
    for entity in doc.ents:
        mention = getattr(entity._, "mention", None) or {}
        term = (mention.get("term") or "") + (" (spelling corrected)" if mention.get("edits") else "")
        concept = entity.label_ + (f" (or {mention['alternatives']})" if mention.get("alternatives") else "")
        cells = (entity.text, concept, term, mention.get("section_category") or "", _reasons(entity, text))
        rows.append("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>")
    if not rows:
        return "<p>No mentions.</p>"
    return "<table><tr>" + "".join(f"<th>{heading}</th>" for heading in _HEADINGS) + f"</tr>{''.join(rows)}</table>"
