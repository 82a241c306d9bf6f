"""RTF and HTML notes as plain text."""

import html
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.clean.rtf import from_rtf

# Only a note that opens with markup is taken for it: plain notes are full of "<5 mm" and "<name>".
_TAGS = (
    r"!doctype html|\?xml|html|head|body|meta|style|div|p|span|table|br|font|h[1-6]|ul|ol|li|b|i|u|em|strong|pre"
    "|section|article|center"
)
_BLOCKS = (
    "br, hr, p, div, li, dt, dd, tr, table, ul, ol, pre, blockquote, section, article, h1, h2, h3, h4, h5, h6, "
    "title, caption, paragraph, item"  # the last are those of CDA documents
)
_BREAK = "\u2028"  # a line break in HTML's source is only a space
_OPENING = rf"^[\s\x{{feff}}]*(\{{\\rtf|<({_TAGS})[\s/>])"
_NO_TAG = re.compile(r"<(?![!?/]|[A-Za-z][\w:.-]*+(?:[\s/][^<>]*+)?>)")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)


def _from_html(markup: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    # An HTML parser drops XML's literal text, and all from the "<" of "BP<goal" to the next tag.
    markup = _CDATA.sub(lambda found: html.escape(found[1]), markup)
    page = LexborHTMLParser(_NO_TAG.sub("&lt;", markup))
    page.strip_tags(["head", "script", "style"], recursive=True)
    for block in page.css("pre, [style*='white-space'][style*='pre']"):
        for node in [node for node in block.traverse(include_text=True) if node.is_text_node]:
            node.replace_with((node.text_content or "").replace("\n", _BREAK))
    for block in page.css(_BLOCKS):
        block.insert_before(_BREAK)
        block.insert_after(_BREAK)
    for cell in page.css("td, th"):
        cell.insert_after(" ")
    lines = (" ".join(line.split()) for line in page.text().split(_BREAK))
    return "\n".join(filter(None, lines))


def to_plain(markup: str) -> str | None:
    """Return the text of RTF or HTML, with a line for each paragraph, item and table row; None if it is broken."""
    try:
        return from_rtf(markup) if re.match(r"[\s\ufeff]*\{", markup) else _from_html(markup)
    except ImportError:
        raise
    except Exception:  # the parsers fail in many ways on broken markup, and their messages may quote it
        return None


def plain_texts(column: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return notes with RTF and HTML turned into text, and which of them could not be."""
    marked = pc.match_substring_regex(column, _OPENING, ignore_case=True)
    if not marked.true_count:
        return column, pa.array(np.zeros(len(column), bool))
    marked = marked.fill_null(False)
    plain = pa.array([to_plain(markup) for markup in column.filter(marked).to_pylist()], column.type)
    column = pc.replace_with_mask(column, marked, plain)
    return column, pc.and_(marked, column.is_null())
