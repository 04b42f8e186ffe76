"""Which of the store's objects are an entry's lattices, and which its served models."""

from spinperc_core.store import Store
from spinperc_core.store.catalog import Entry
from spinperc_core.store.datasets import Dataset
from spinperc_dann import registry


def holds_lattices(dataset: Dataset) -> bool:
    return dataset.key.partition("/")[0] in ("imports", "lattices")


def served_versions(store: Store, study: Entry) -> list[registry.Version]:
    versions = registry.list_versions(store, study.name)
    return [version for version in versions if set(version.models) <= set(study.datasets)]
