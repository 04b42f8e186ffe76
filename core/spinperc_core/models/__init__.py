"""Finds a model by its name.

A plug-in comes from the entry point `spinperc.models`, or from the files that SPINPERC_PLUGINS
names. A study or a request only ever names a model, never code to load.
"""

import os
import re
import runpy
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path

from spinperc_core.errors import InputError
from spinperc_core.models.base import Model
from spinperc_core.models.built_in import BUILT_IN
from spinperc_core.models.imported import IMPORTED

PLUGINS = "SPINPERC_PLUGINS"

# Fields of a study or a data set, and attributes of a model, which a parameter would hide
_RESERVED = {
    "model", "size", "dim", "sides", "lattice", "boundary", "aspect", "seed", "algorithm", "device",
    "first", "count", "version", "transient", "energies", "source", "mask", "couplings", "values",
    "neighbours", "bond_probability", "name", "states", *dir(Model),
}  # fmt: skip


def plugin_files() -> list[Path]:
    paths = os.environ.get(PLUGINS, "").split(os.pathsep)
    return [Path(path).expanduser().absolute() for path in paths if path]


def find_model(name: str) -> type[Model]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    plugins = _plugins()
    if name not in plugins:
        raise InputError(
            f"model must be one of {', '.join([*BUILT_IN, *plugins])}, not {name!r:.80}; "
            f"for a model of your own, set {PLUGINS} to its file"
        )
    return plugins[name]


def _plugins() -> dict[str, type[Model]]:
    found = list(_installed())
    for path in plugin_files():
        if not path.is_file():
            raise InputError(f"{PLUGINS}: there is no file {path}")
        found += _models_in(path, path.read_bytes())
    plugins: dict[str, type[Model]] = {}
    for model in dict.fromkeys(found):
        if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", getattr(model, "name", "")):
            raise InputError(
                f"the model {model.__name__} needs a name of small letters, digits and hyphens"
            )
        if model.name in plugins or model.name in BUILT_IN | IMPORTED:
            raise InputError(f"two models have the name {model.name!r}")
        for parameter in model.parameters:
            if parameter in _RESERVED or not re.fullmatch(r"[a-z][a-z0-9_]*", parameter):
                raise InputError(f"{model.name!r} cannot have a parameter named {parameter!r}")
        plugins[model.name] = model
    return plugins


@lru_cache(1)
def _installed() -> list[type[Model]]:
    return [entry.load() for entry in entry_points(group="spinperc.models")]


@lru_cache(32)
def _models_in(path: Path, content: bytes) -> list[type[Model]]:
    """`content` makes a running service notice an edit."""
    try:
        defined = runpy.run_path(str(path), run_name=path.stem).values()
    except Exception as error:
        raise InputError(f"{PLUGINS}: {path} failed with {error!r}") from error
    classes = [each for each in defined if isinstance(each, type) and issubclass(each, Model)]
    models = [each for each in classes if each.__module__ == path.stem]
    if not models:
        raise InputError(f"{PLUGINS}: {path} defines no subclass of spinperc.Model")
    return models
