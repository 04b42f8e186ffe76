"""An import records what it is, and a study of it takes its system from that record."""

from typing import Any

import numpy as np

from spinperc_core.errors import InputError
from spinperc_core.store import Store
from spinperc_core.store.catalog import ImportedPoint, open_import
from spinperc_core.unit_cells import DEFAULT_LATTICES
from spinperc_flows.study import Control, Study


def as_imported(study: Study, store: Store) -> Study:
    """The study, with what its imports record in place of the defaults.

    The UI's form sends every field, so one that has its default counts as not given.
    """
    if not study.imported:
        return study
    recorded = {
        field: theirs
        for field, (ours, theirs) in differences(study, imported_points(study, store)).items()
        if ours == Study.model_fields[field].default
    }
    return Study.model_validate(dict(study) | recorded)


def imported_points(study: Study, store: Store) -> list[ImportedPoint]:
    """Those of all the study's imports, which must be of one system."""
    points: dict[tuple[int, float], ImportedPoint] = {}
    common: dict[str, Any] = {}
    for name in study.imported:
        for point in open_import(store, name):
            _check_bonds(study, name, point)
            system = {"couplings": point.couplings, "control": point.control_name} | _fields(point)
            common = common or system
            for field in (field for field in system if system[field] != common[field]):
                raise InputError(
                    f"imported: {study.imported[0]!r} and {name!r} have different {field}, "
                    f"{common[field]!r} and {system[field]!r}; study them apart"
                )
            if points.setdefault((point.size, point.control), point) is not point:
                raise InputError(
                    f"imported: L = {point.size} at {point.control:g} is there twice; "
                    "import those files together, under one name"
                )
    return list(points.values())


def differences(study: Study, points: list[ImportedPoint]) -> dict[str, tuple[Any, Any]]:
    """By field, the study's value and that of the data."""
    recorded = _fields(points[0]) | {"control": _control(points)}
    if study.lattice == points[0].geometry.lattice:
        del recorded["lattice"]
    pairs = {field: (getattr(study, field), theirs) for field, theirs in recorded.items()}
    return {field: (ours, theirs) for field, (ours, theirs) in pairs.items() if ours != theirs}


def _fields(point: ImportedPoint) -> dict[str, Any]:
    geometry = point.geometry
    aspect = [side / point.size for side in geometry.sides]
    return {
        "model": point.model,
        "q": point.states if point.states > 2 or point.model == "potts" else None,
        "field": point.field,
        "temperature": point.temperature,
        "dim": point.dim,
        "lattice": None if geometry.lattice in DEFAULT_LATTICES.values() else geometry.lattice,
        "boundary": point.boundary,
        "aspect": aspect if max(aspect) > 1 else None,
    }


def _control(points: list[ImportedPoint]) -> Control | None:
    if not (name := points[0].control_name):
        return None
    largest = max(point.size for point in points)
    x, order = np.array([(p.control, p.order) for p in points if p.size == largest]).T
    rises = name != "T" and (x - x.mean()) @ order >= 0
    return Control(name=name, ordered_at_high=bool(rises))


def _check_bonds(study: Study, name: str, point: ImportedPoint) -> None:
    if point.couplings and (study.clusters == "fk" or study.bond_probability not in (None, 1)):
        field = "clusters" if study.clusters == "fk" else "bond_probability"
        raise InputError(
            f"{field}: the data {name!r} has {point.couplings}, and Fortuin–Kasteleyn bonds are "
            "those of nearest neighbours with J = 1; leave it out, for geometric clusters"
        )
