"""Published values that a study can be compared with, where it is of the same system."""

from spinperc_core.models.built_in import PERCOLATION, Ising
from spinperc_flows.study import Study

_PAPER = {
    "pca": {"threshold": "paper: 4.475(4)", "pearson": "paper: 1.0"},
    "dann": {"threshold": "paper: 4.466(5)", "nu": "paper: 0.72(3)"},
}
_SOURCES = {
    2: "exact results, and those of Jacobsen",
    3: "arXiv:1302.0421, arXiv:1310.5399, arXiv:1806.03558, arXiv:2411.15300 and hep-lat/9612008",
}


def is_papers_system(study: Study) -> bool:
    """Imported data could be of anything."""
    system = study.system
    cubic = system.cluster_geometry.is_plain and study.dim == 3 and not study.imported
    return cubic and system.kind is Ising and system.geometric and not system.in_field


def is_papers(study: Study) -> bool:
    return is_papers_system(study) and study.input == "largest"


def references(study: Study) -> dict:
    """Notes by estimator and quantity, and the `source` of the known values."""
    system = study.system
    if study.imported or system.parameter != system.kind.control:
        return {}
    geometry, thermal = system.cluster_geometry, system.kind.thermal
    known = system.model.known(geometry.with_neighbours(None) if thermal else geometry)
    values = {name: f"known: {value}" for name, value in known.items()}
    geometric = values.pop("geometric", None)
    notes: dict = dict(_PAPER) if is_papers(study) else {}
    if thermal and values:
        notes["thermal"] = values
    if system.geometric and study.dim == 2 and not geometry.neighbours:  # they percolate at T_c
        values = {name: value for name, value in values.items() if name != "fractal_dimension"}
        values |= {"fractal_dimension": geometric} if geometric else {}
    elif system.diluted or system.geometric:
        values = {}
    if values and system.subject != "minority":
        notes |= {"pca": values, "dann": values, "confusion": values, "wrapping": values}
    elif is_papers_system(study) and system.subject == "minority":
        notes["wrapping"] = {k: f"ordinary percolation: {v}" for k, v in PERCOLATION[3].items()}
    return notes | {"source": _SOURCES[study.dim]} if notes else {}
