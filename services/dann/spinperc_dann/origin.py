"""Which study trained a served version. Studies of different systems may share a name."""

from contextlib import suppress
from typing import Any

from spinperc_core.errors import DamagedError, InputError, NotFoundError
from spinperc_core.store import Store, catalog
from spinperc_core.store.catalog import Entry
from spinperc_core.store.datasets import open_dataset
from spinperc_dann.registry import Version

# The fields of a study that say what its lattices are and what its networks see of them
_SYSTEM = (
    "model",
    "dim",
    "field",
    "clusters",
    "bond_probability",
    "input",
    "imported",
    "q",
    "lattice",
    "boundary",
    "neighbours",
    "aspect",
    "temperature",
    "probability",
    "parameters",
)
_UNSAID: tuple = (None, [], {}, "periodic")


def name_study(store: Store, served: Version, chosen: bool) -> str:
    """The study in words.

    A name alone means its latest study. If that is of another system and has no networks, an
    earlier study answers only when its version was `chosen`.
    """
    studies = catalog.finished_studies(store, served.name)
    owners = [study for study in studies if set(served.models) <= set(study.datasets)]
    if not owners:
        return _described_by_data(store, served)
    owner = owners[-1]
    system = _system(_fields(owner))
    for other in studies:
        displaces = other.turn >= owner.turn and _system(_fields(other)) != system
        if displaces and not chosen and not _has_networks(other):
            raise InputError(
                f"the {_described(other)} has no networks. Version {served.version} of this name "
                f"is from the {_described(owner)}; to use it, ask for that version"
            )
    return _described(owner)


def _has_networks(study: Entry) -> bool:
    return any(key.startswith("models/") for key in study.datasets)


def _fields(study: Entry) -> dict[str, Any]:
    return study.details.get("study", {})


def _system(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in _SYSTEM if fields.get(name) not in _UNSAID}


def _in_words(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value!r}" for name, value in _system(fields).items())


def _described(study: Entry) -> str:
    return f"{study} with {_in_words(_fields(study))}"


def _described_by_data(store: Store, served: Version) -> str:
    """A run publishes its networks before it ends, and may stop in between."""
    fields: dict[str, Any] = {"dim": served.dim}
    with suppress(NotFoundError, DamagedError):
        made = open_dataset(store, served.models[0]).parameters
        fields["input"] = made["input"]
        for key in made.get("datasets", [])[:1]:
            fields |= open_dataset(store, key).parameters
    return f"model {served.name!r} (of no finished study) with {_in_words(fields)}"
