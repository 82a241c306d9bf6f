"""The exceptions and the warning that phenokit raises. No message quotes note text."""

from collections.abc import Iterable


class PhenokitError(Exception):
    """A failure that the user can act on. The command line prints it without a traceback."""


class InputError(PhenokitError, ValueError):
    """A file, table or setting is wrong. The message names the place and the remedy."""


class PhenokitWarning(UserWarning):
    """Part of a result is missing, and the rest is sound."""


def listing(names: Iterable[object], most: int = 5) -> str:
    """Join names for a message, cutting a long list short: ``'a', 'b' and 3 more``."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
