"""The stored-state contract: whatever a release saved opens, whole, in every later one.

Each kind of saved thing declares one `Format` beside the code that writes it. What is saved holds the format's id, its
version, and explicit fields that include every constant on which its numbers depend. Readers pass the fields through
`Format.upgrade`, and so only ever see the current version.

To change a format, append a migration, which raises the version, and add a file of the outgoing version to
``tests/fixtures``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from phenokit.core.errors import InputError

State = dict[str, Any]
Migration = Callable[[State], State]


@dataclass(frozen=True)
class Format:
    """A kind of saved thing.

    Attributes
    ----------
    id : str
        Names the kind in the file, and never changes: ``"phenokit.model"``.
    migrations : tuple of callable
        The first turns the fields of version 1 into those of version 2, and so on.

    Examples
    --------
    >>> def add_unit(state):
    ...     return state | {"unit": "kg"}
    >>> weights = Format("phenokit.weight", migrations=(add_unit,))
    >>> weights.version
    2
    >>> weights.upgrade({"value": 70}, version=1, source="weight.json")
    {'value': 70, 'unit': 'kg'}
    """

    id: str
    migrations: tuple[Migration, ...] = ()

    @property
    def version(self) -> int:
        """The version that this phenokit writes."""
        return len(self.migrations) + 1

    def upgrade(self, state: State, *, version: object, source: object, id: object = None) -> State:
        """Bring fields that were read from `source` up to the current version.

        `version` and `id` are what the file says of itself. Some files of version 1 hold no id.
        """
        if id not in (None, self.id):
            raise InputError(f"{source} is not a {self.id} file. Give one that phenokit saved as such.")
        if type(version) is not int or version < 1:
            raise InputError(f"{source} is damaged: it has no format version. Copy it again, or make it again.")
        if version > self.version:
            raise InputError(
                f"{source} has format version {version}, and this phenokit reads up to {self.version}. "
                "Upgrade phenokit."
            )
        for migrate in self.migrations[version - 1 :]:
            state = migrate(state)
        return state
