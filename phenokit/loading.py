"""Opening a saved model of any kind."""

from importlib import import_module
from typing import Any

from phenokit.core.output import StrPath
from phenokit.models.storage import Stored, read_model

# Where models live that are not names of the top-level package. A file never says what to import.
_OTHER_HOMES = ("phenokit.models.comparators", "phenokit.atopic_dermatitis")


def load_model(path: StrPath) -> Any:
    """Open the folder that a model's ``save`` wrote. No code in the files is run.

    Examples
    --------
    >>> import tempfile
    >>> import phenokit as pk
    >>> from phenokit.simulate.surelda import simulate_paper
    >>> cohort = simulate_paper(patients=500, features_each=3)
    >>> model = pk.PheNorm(cohort.phenotypes).fit(cohort.features)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(folder)
    ...     loaded = pk.load_model(folder)
    >>> loaded.predict_proba(cohort.features).equals(model.predict_proba(cohort.features))
    True
    """
    return read_model(path, _find_class)


def _find_class(name: str) -> type[Stored] | None:
    phenokit = import_module("phenokit")
    if name in dir(phenokit):
        getattr(phenokit, name)
    for home in _OTHER_HOMES:
        if name not in Stored._classes:
            import_module(home)
    return Stored._classes.get(name)
