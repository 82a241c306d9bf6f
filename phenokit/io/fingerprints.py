"""How settings enter the fingerprint of an input.

Runs store fingerprints to tell later whether their inputs have changed, so the text that is hashed is a stored format.
"""

from collections.abc import Collection

from pydantic import BaseModel


def settings_text(tag: str, settings: BaseModel, always: Collection[str]) -> str:
    """Spell out the fields that are `always` hashed, and any other that is not at its default.

    A field that is added to a model therefore changes no fingerprint until it is used.
    """
    changed = settings.model_dump(exclude_defaults=True)
    fields = (f"{name}={value!r}" for name, value in settings.model_dump().items() if name in always or name in changed)
    return f"{tag}({', '.join(fields)})"
