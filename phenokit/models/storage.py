"""Saving models as JSON plus arrays, never pickle. docs/models.md specifies the format."""

import dataclasses
import hashlib
import inspect
import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from phenokit.core.errors import InputError, PhenokitError
from phenokit.core.output import StrPath, atomic_folder
from phenokit.core.provenance import provenance
from phenokit.dictionary import Phenotype

FORMAT = "phenokit.model"
FORMAT_VERSION = 1
MANIFEST = "model.json"
ARRAYS = "arrays.npz"
# A phenome has thousands of small arrays, and each entry of an archive is slow to open, so small ones share entries.
_MOST_POOLED = 10_000


class Stored:
    """Gives a class `save`, which writes its attributes to a folder that ``phenokit.load_model`` opens.

    An attribute may be None, a number, a string, a list, tuple or dict, an array, a sparse matrix, a pandas Index,
    Series or DataFrame, a `Phenotype`, or another `Stored` object. A subclass lists in ``_unsaved`` the attributes that
    describe single patients or cannot be written; one that is a setting has its default after loading.
    """

    _unsaved: ClassVar[tuple[str, ...]] = ()
    _classes: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        Stored._classes[cls.__name__] = cls

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self._unsaved}

    def save(self, folder: StrPath) -> None:
        """Write the fitted model to `folder`, whole or not at all. It holds no patient ids and no patient's row."""
        if hasattr(self, "fit") and not any(name.endswith("_") for name in vars(self)):
            raise InputError(f"This {type(self).__name__} is not fitted. Call fit before save.")
        arrays = _Arrays()
        model = _encode(self, arrays)
        settings = {name: value for name, value in model["state"].items() if isinstance(value, str | int | float)}
        settings = {name: value for name, value in settings.items() if name in _defaults(type(self).__init__)}
        with atomic_folder(folder, MANIFEST) as draft:
            np.savez(draft / ARRAYS, **arrays.entries())
            manifest = {
                "format": FORMAT,
                "format_version": FORMAT_VERSION,
                "provenance": provenance(settings, getattr(self, "inputs_", {})),
                "sha256": _digest(model, draft / ARRAYS),
                "model": model,
            }
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read_model(path: StrPath, find_class: Callable[[str], type[Stored] | None]) -> Any:
    """Rebuild the model saved at `path`, with `find_class` turning the class names in it into classes."""
    folder = Path(path).expanduser()
    folder = folder.parent if folder.name == MANIFEST and folder.is_file() else folder
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no {MANIFEST}. Give the folder that `phenokit fit` or model.save wrote.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The model in {folder} has format version {manifest['format_version']}, and this phenokit reads up to "
                f"{FORMAT_VERSION}. Upgrade phenokit."
            )
        if manifest["sha256"] != _digest(manifest["model"], folder / ARRAYS):
            raise ValueError
        with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
            return _decode(manifest["model"], dict(arrays), find_class)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, FileNotFoundError, RecursionError):
        raise InputError(
            f"The model in {folder} is damaged: {MANIFEST} and {ARRAYS} are not as they were saved. "
            "Copy the whole folder again, or fit the model again."
        ) from None


def _digest(model: Any, arrays: Path) -> str:
    with arrays.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(json.dumps(model, sort_keys=True).encode())
    return digest.hexdigest()


@cache
def _defaults(constructor: Callable[..., None]) -> dict[str, Any]:
    parameters = inspect.signature(constructor).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


class _Arrays:
    """The arrays of a model that is being saved."""

    def __init__(self) -> None:
        self.large: dict[str, Any] = {}
        self.pools: dict[str, list[np.ndarray]] = defaultdict(list)
        self.filled: Counter[str] = Counter()

    def add(self, array: np.ndarray) -> dict[str, Any]:
        if array.size > _MOST_POOLED:
            self.large[key := f"a{len(self.large)}"] = array
            return {"type": "array", "key": key}
        key = array.dtype.name
        self.pools[key].append(array.ravel())
        self.filled[key] += array.size
        return {"type": "part", "key": key, "start": self.filled[key] - array.size, "shape": list(array.shape)}

    def entries(self) -> dict[str, Any]:
        return self.large | {key: np.concatenate(parts) for key, parts in self.pools.items()}


def _encode(value: Any, arrays: _Arrays) -> Any:
    def each(items: Any) -> list[Any]:
        return [_encode(item, arrays) for item in items]

    match value:
        case np.generic():
            return _encode(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        case None | str() | int() | float():
            return value
        case list():
            return each(value)
        case tuple():
            return {"type": "tuple", "items": each(value)}
        case dict():
            return {"type": "dict", "items": [each(pair) for pair in value.items()]}
        case np.ndarray() if value.dtype.hasobject:
            return {"type": "objects", "shape": list(value.shape), "items": each(value.ravel())}
        case np.ndarray():
            return arrays.add(value)
        case pd.Index():
            return {"type": "index", "items": each([value.to_numpy(), value.name])}
        case pd.Series():
            return {"type": "series", "items": each([value.to_numpy(), value.index, value.name])}
        case pd.DataFrame():
            columns = [column.to_numpy() for _, column in value.items()]
            return {"type": "frame", "items": each([value.index, value.columns, *columns])}
        case Phenotype():
            return {"type": "phenotype", "fields": dataclasses.asdict(value)}
        case Stored():
            state = {name: _encode(item, arrays) for name, item in value._state().items()}
            return {"type": "object", "class": type(value).__name__, "state": state}
        case _ if sparse.issparse(value):
            matrix = value if value.format == "csc" else value.tocsr()
            parts = each([matrix.data, matrix.indices, matrix.indptr])
            return {"type": matrix.format, "shape": list(matrix.shape), "items": parts}
    raise PhenokitError(f"A model that holds a {type(value).__name__} cannot be saved. Use plain numbers as settings.")


def _decode(node: Any, arrays: Any, find_class: Callable[[str], type[Stored] | None]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays, find_class) for item in node]
    if not isinstance(node, dict):
        return node
    items = _decode(node.get("items"), arrays, find_class)
    match node["type"]:
        case "float":
            return float(node["value"])
        case "tuple":
            return tuple(items)
        case "dict":
            return dict(items)
        case "objects":
            return np.fromiter(items, dtype=object, count=len(items)).reshape(node["shape"])
        case "array":
            return arrays[node["key"]]
        case "part":
            return arrays[node["key"]][node["start"] :][: math.prod(node["shape"])].reshape(node["shape"])
        case "index":
            return pd.Index(items[0], name=items[1])
        case "series":
            return pd.Series(items[0], index=items[1], name=items[2])
        case "frame":
            return pd.DataFrame(dict(enumerate(items[2:])), index=items[0]).set_axis(items[1], axis="columns")
        case "phenotype":
            return Phenotype(**node["fields"])
        case "csr" | "csc":
            layout = sparse.csr_array if node["type"] == "csr" else sparse.csc_array
            matrix = layout(tuple(items), shape=tuple(node["shape"]))
            matrix.check_format()
            return matrix
        case "object":
            cls = find_class(node["class"])
            if cls is None:
                raise InputError(
                    f"The saved model is a {node['class']!r}, which this phenokit lacks. Upgrade phenokit."
                )
            restored = cls.__new__(cls)
            # A setting that is newer than the file, or was not saved, takes its default.
            vars(restored).update(_defaults(cls.__init__))
            vars(restored).update({name: _decode(item, arrays, find_class) for name, item in node["state"].items()})
            return restored
    raise ValueError
