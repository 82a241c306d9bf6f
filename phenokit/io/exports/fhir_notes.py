"""The text of FHIR's DocumentReference and DiagnosticReport, and which of them repeat or replace another."""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from phenokit.core.encoding import decoded
from phenokit.io.accounting import UNDECODABLE
from phenokit.io.clean.markup import to_plain
from phenokit.io.exports.fhir_links import Links, Resource, each, first, name_in, names_of, target

_FORMATS = ("text/plain", "text/html", "application/xhtml+xml", "text/rtf", "application/rtf", "")


class UnusableError(Exception):
    """A resource that gives no row, and why."""


def attachments_of(resource: Resource) -> list[Any]:
    """Return the attachments of a document or a report."""
    return each(resource, "content.attachment") or each(resource, "presentedForm")


def _media(attachment: Any) -> tuple[str, str | None]:
    media, _, parameters = str(first(attachment, "contentType") or "").lower().partition(";")
    charset = re.search(r'charset="?([\w-]+)', parameters)
    return media.strip(), charset[1] if charset else None


def _with_binary(resource: Resource, attachment: Any, links: Links) -> Any:
    """Fill in an attachment whose URL names a Binary of the export."""
    if first(attachment, "data") or not (url := first(attachment, "url")):
        return attachment
    is_binary = re.match(r"(.*/)?Binary/|urn:|#", str(url))
    binary = links.follow(resource, {"reference": url}, "Binary") if is_binary else None
    media = first(binary, "contentType") or first(attachment, "contentType")
    return {"url": url, "contentType": media, "data": first(binary, "data", "content")}


def text_of(resource: Resource, links: Links, encoding: str | None) -> str:
    """Return the text of the plainest format that can be read. Several attachments in it are parts of one note."""
    attachments = [_with_binary(resource, one, links) for one in attachments_of(resource)]
    reason = "attachment is only a URL" if any(first(one, "url") for one in attachments) else "no text"
    held = dict.fromkeys((*_media(one), data) for one in attachments if isinstance(data := first(one, "data"), str))
    if any(media not in _FORMATS for media, _, data in held if data):
        reason = "attachment is not text, HTML or RTF"
    for wanted in sorted({media for media, _, _ in held if media in _FORMATS}, key=_FORMATS.index):
        pages = []
        for media, charset, data in held:
            if media == wanted and data:
                try:
                    pages.append(_page(data, media, charset or encoding))
                except UnusableError as error:
                    reason = str(error)
        if any(pages):
            return "\n".join(filter(None, pages))
    if isinstance(conclusion := first(resource, "conclusion"), str):
        return conclusion
    raise UnusableError(reason)


def _page(data: str, media: str, encoding: str | None) -> str | None:
    try:
        content = binascii.a2b_base64("".join(data.split()), strict_mode=True)
    except ValueError:
        raise UnusableError("attachment is not base64") from None
    try:
        text = decoded(content, encoding)
    except (UnicodeError, LookupError):
        raise UnusableError(UNDECODABLE) from None
    # HTML may begin with a word, in which case only its media type shows what it is.
    return to_plain(text) if "html" in media else text


def contents_of(resource: Resource) -> set[int]:
    """Return a key for each attachment, which is the same where a report and a document hold one note."""
    subject = name_in(resource.get("subject"))
    day = str(first(resource, "context.period.start", "effectiveDateTime", "effectivePeriod.start", "date"))[:10]
    held = ((first(one, "data"), first(one, "url")) for one in attachments_of(resource))
    return {hash((subject, day, data) if data else (subject, target(url))) for data, url in held if data or url}


def _stands(document: Resource) -> bool:
    return "entered-in-error" not in (first(document, "status"), first(document, "docStatus"))


def document_contents(documents: Iterator[Resource]) -> set[int]:
    """Return the `contents_of` all documents."""
    return {key for document in documents if _stands(document) for key in contents_of(document)}


@dataclass
class Replacements:
    """The documents that replace others, by patient and name of the other: None if it holds its text, else its URLs."""

    by_name: dict[tuple[str | None, str], list[Resource | None]] = field(default_factory=dict)

    def hold_successor_of(self, document: Resource, links: Links) -> bool:
        """Tell whether the export has the text of a document that takes this one's place."""
        subject = name_in(document.get("subject"))
        for name in names_of(document):
            for successor in self.by_name.get((subject, name), ()):
                if successor is None or _has_text(successor, links):
                    return True
        return False


def _has_text(document: Resource, links: Links) -> bool:
    filled = (_with_binary(document, one, links) for one in attachments_of(document))
    return any(first(one, "data") and _media(one)[0] in _FORMATS for one in filled)


def replacements(documents: Iterator[Resource]) -> Replacements:
    """Gather what each document replaces: those that it names so and, if it is current, its own earlier versions."""
    found, nowhere = Replacements(), Links({})
    for document in filter(_stands, documents):
        replacing = (one for one in each(document, "relatesTo") if first(one, "code", "code.coding.code") == "replaces")
        names = [name_in(reference) for one in replacing for reference in each(one, "target")]
        names += names_of(document) if first(document, "status") != "superseded" else []
        if not names:
            continue
        links_only = [{"attachment": {"url": url}} for url in each(document, "content.attachment.url")]
        successor = None if _has_text(document, nowhere) else {"content": links_only}
        for name in filter(None, names):
            found.by_name.setdefault((name_in(document.get("subject")), name), []).append(successor)
    return found
