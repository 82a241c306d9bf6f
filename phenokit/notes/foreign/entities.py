"""Turning the entities of a document into rows of the mentions table."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from rapidfuzz.distance import Levenshtein
from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc, Span

from phenokit.core.schema import FLAG_CATEGORIES, FLAGS

_MEDSPACY_GROUP = "medspacy_spans"
_PHENOKIT_GROUP = "phenokit"
_NOT_LINKED = ("", "NIL")


def categories_of_flags(nlp: Language) -> dict[str, set[str]]:
    """Return the categories of modifier that set each flag: medspaCy's five, and those of a ConText's `span_attrs`."""
    categories = {flag: {category} for flag, category in FLAG_CATEGORIES.items()}
    for _, component in nlp.pipeline:
        for category, attributes in (getattr(component, "context_attributes_mapping", None) or {}).items():
            for flag in FLAGS:
                if attributes.get(f"is_{flag}"):
                    categories[flag].add(category)
    return categories


def rows(doc: Doc, note: str, group: str | None, categories: Mapping[str, set[str]]) -> Iterator[dict[str, Any]]:
    """Yield the columns that come from the text, for each mention in the document that was made from `note`."""
    spans = _spans(doc, group)
    if not spans:
        return
    if not doc.has_annotation("SENT_START"):
        Sentencizer()(doc)
    read = doc.text
    place = _places_in(note, read)
    for span in spans:
        flags = {flag: bool(_extension(span, f"is_{flag}")) for flag in FLAGS}
        flags["negated"] |= bool(_extension(span, "negex"))  # negspacy's
        start, end = place(span.start_char, span.end_char)
        sentence_start, sentence_end = place(*_sentence(span))
        own = _extension(span, "mention") or {}  # what phenokit's component found
        rule = _extension(span, "target_rule")
        yield {
            **own,
            **flags,
            "start": start,
            "end": end,
            "text": note[start:end],
            "concept": _concept(span),
            "section": _extension(span, "section_category") or own.get("section_category"),
            "cue": " | ".join(_cues(span, read, flags, categories)) or None,
            "term": own.get("term") if rule is None else rule.literal,
            "sentence_start": sentence_start,
            "sentence_end": sentence_end,
        }


def _spans(doc: Doc, group: str | None) -> list[Span]:
    if group is not None:
        spans = list(doc.spans[group])
    else:
        spans = [*doc.ents, *doc.spans.get(_MEDSPACY_GROUP, ())]
        # phenokit's group also holds the entities, which a later component may have removed or changed.
        extents = {(entity.start, entity.end) for entity in doc.ents}
        overlapping = (span for span in doc.spans.get(_PHENOKIT_GROUP, ()) if any(token.ent_type for token in span))
        spans += [span for span in overlapping if (span.start, span.end) not in extents]
    distinct = {(span.start, span.end, _concept(span)): span for span in spans if len(span)}
    return sorted(distinct.values(), key=lambda span: span.start)


def _extension(span: Span, name: str) -> Any:
    return span._.get(name) if Span.has_extension(name) else None


def _concept(span: Span) -> str:
    if span.kb_id_ not in _NOT_LINKED:
        return span.kb_id_
    candidates = _extension(span, "kb_ents")  # scispaCy's linker sets no kb_id_, and puts its best candidate first
    return candidates[0][0] if candidates else span.label_


def _sentence(span: Span) -> tuple[int, int]:
    """Return the first and last character of the sentences that hold a span, without white space at their ends."""
    sentence = span.doc[span[0].sent.start : span[-1].sent.end]
    text = sentence.text
    return sentence.end_char - len(text.lstrip()), sentence.start_char + len(text.rstrip())


def _cues(span: Span, read: str, flags: Mapping[str, bool], categories: Mapping[str, set[str]]) -> Iterator[str]:
    """Yield "negated: denies" for each flag that is set and has a cue: phenokit's, or else the nearest modifier."""
    own = _extension(span, "cues") or {}
    for flag in filter(flags.get, FLAGS):
        found = [one.modifier_span for one in _extension(span, "modifiers") or () if one.category in categories[flag]]
        if flag in own:
            yield f"{flag}: {read[slice(*own[flag])]}"
        elif found:
            first, stop = min(found, key=lambda cue: abs(cue[0] - span.start))
            yield f"{flag}: {span.doc[first:stop].text}"


def _places_in(note: str, read: str) -> Callable[[int, int], tuple[int, int]]:
    """Return a function from places in the text that the pipeline `read` to places in the note.

    The two differ after medspaCy's preprocessor. A place inside rewritten words moves outward, to take them in.
    """
    if read == note:
        return lambda start, end: (start, end)
    blocks = [block for block in Levenshtein.opcodes(read, note, score_hint=1) if block.src_end > block.src_start]

    def place(start: int, end: int) -> tuple[int, int]:
        first = next(block for block in blocks if start < block.src_end)
        last = next(block for block in blocks if end <= block.src_end)
        start = first.dest_start + (start - first.src_start) * (first.tag == "equal")
        return start, last.dest_end - (last.src_end - end) * (last.tag == "equal")

    return place
