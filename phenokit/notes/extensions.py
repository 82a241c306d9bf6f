"""Writing flags, cues and sections onto a document in medspaCy's own objects, for its visualizers and postprocessor."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from spacy.tokens import Doc, Span

from phenokit.core.schema import FLAG_CATEGORIES, FLAGS
from phenokit.notes.context.scope import medspacy_context
from phenokit.notes.outline import Stretch

_context = medspacy_context()

from medspacy.section_detection import Section, SectionRule  # noqa: E402


class _Modifier(_context.ConTextModifier):  # type: ignore[name-defined]
    """A cue that comes back from ``Doc.to_bytes`` as a modifier, where medspaCy's own comes back as a dict."""

    def serialized_representation(self) -> dict[str, Any]:
        return {"modifier": super().serialized_representation()}


class _Graph(_context.ConTextGraph):  # type: ignore[name-defined]
    """A graph that is saved empty. It holds spans, with which a document could be neither saved nor pickled."""

    def serialized_representation(self) -> dict[str, Any]:
        return {}

    def __reduce__(self) -> tuple[type["_Graph"], tuple[()]]:
        return _Graph, ()


def register() -> None:
    """Declare the attributes that importing medspaCy does not."""
    for name, default in {"mention": None, "cues": None, "modifiers": ()}.items():
        if not Span.has_extension(name):
            Span.set_extension(name, default=default)
    if not Doc.has_extension("context_graph"):
        Doc.set_extension("context_graph", default=None)


def add_sections(doc: Doc, stretches: Iterable[Stretch]) -> None:
    """Fill ``doc._.sections`` and each token's ``_.section``, unless a sectionizer has done so."""
    if doc._.sections:
        return
    token_starts = doc.to_array("IDX").astype(np.int64)
    for category, start, title_end, end in stretches:
        first = int(token_starts.searchsorted(start, "right")) - 1
        body, stop = token_starts.searchsorted([title_end, end]).tolist()
        # medspaCy cannot load a saved section that has no rule.
        section = Section(category, first, body, body, stop, rule=SectionRule(doc[first:body].text, category or ""))
        doc._.sections.append(section)
        for token in doc[first:stop] if category else ():
            token._.section = section


def add_mentions(doc: Doc, mentions: Iterable[tuple[Span, dict[str, Any], Mapping[str, tuple[int, int]]]]) -> None:
    """Give each entity its row of the mentions table, its flags and their cues. A flag that is set stays set."""
    earlier = doc._.context_graph or _Graph()
    modifiers = {(*modifier.modifier_span, modifier.category): modifier for modifier in earlier.modifiers}
    edges = list(earlier.edges)
    for entity, mention, cues in mentions:
        extensions = entity._
        for flag in FLAGS:
            mention[flag] = mention[flag] or bool(extensions.get(f"is_{flag}"))
            extensions.set(f"is_{flag}", mention[flag])
        known = {(*modifier.modifier_span, modifier.category) for modifier in extensions.modifiers}
        for flag, (start, end) in cues.items():
            cue = doc.char_span(start, end, alignment_mode="expand")
            if cue is not None and (key := (cue.start, cue.end, FLAG_CATEGORIES[flag])) not in known:
                modifier = modifiers[key] = _reaching(entity, cue, FLAG_CATEGORIES[flag], modifiers.get(key))
                extensions.modifiers = (*extensions.modifiers, modifier)
                edges.append((entity, modifier))
        extensions.cues = dict(cues)
        # medspaCy takes any saved dict with the key "section" for one of its own objects.
        mention["section_category"] = mention.pop("section")
        extensions.mention = mention
    doc._.context_graph = _drawable_graph(doc, list(modifiers.values()), edges)


def _drawable_graph(doc: Doc, modifiers: list[Any], edges: list[tuple[Span, Any]]) -> _Graph:
    """Return the graph without what overlaps an entity or another cue, on which ``visualize_dep`` would fail."""
    entities = {(entity.start, entity.end) for entity in doc.ents}
    holder = {token: extent for extent in entities for token in range(*extent)}
    drawn = set()
    for extent in (modifier.modifier_span for modifier in modifiers):
        if extent not in entities and holder.keys().isdisjoint(range(*extent)):
            holder |= dict.fromkeys(range(*extent), extent)
            drawn.add(extent)
    return _Graph(
        list(doc.ents),
        [modifier for modifier in modifiers if modifier.modifier_span in drawn],
        [(span, cue) for span, cue in edges if (span.start, span.end) in entities and cue.modifier_span in drawn],
    )


def _reaching(entity: Span, cue: Span, category: str, modifier: Any) -> Any:
    """Return a cue's modifier, made now if it is None, with a scope that takes in the entity."""
    if modifier is None:
        direction = "FORWARD" if cue.start <= entity.start else "BACKWARD"
        rule = _context.ConTextRule(cue.text.lower(), category, direction=direction)
        return _Modifier(rule, cue.start, cue.end, None, entity.start, entity.end)
    start, end = modifier.scope_span
    modifier.update_scope(entity.doc[min(start, entity.start) : max(end, entity.end)])
    return modifier
