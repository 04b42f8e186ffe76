"""Published values that a study can be compared with, where it is of the same system."""

from spinperc_flows.study import Study

_PAPER = {
    "pca": {"threshold": "paper: 4.475(4)", "pearson": "paper: 1.0"},
    "dann": {"threshold": "paper: 4.466(5)", "nu": "paper: 0.72(3)"},
}

# The threshold, ν and d_f, and their source.
_KNOWN = {
    ("fk", 3): ("4.511523", "0.629912(86)", "2.48185", "arXiv:1806.03558 and arXiv:2411.15300"),
    ("fk", 2): ("2.269185", "1", "15/8 = 1.875", "exact results"),
    ("geometric", 2): ("2.269185", "1", "187/96 = 1.94792", "exact results"),
    ("site", 3): ("0.3116077(2)", "0.8764(12)", "2.52295(15)", "arXiv:1302.0421"),
    ("site", 2): ("0.59274605", "4/3", "91/48 = 1.89583", "Newman and Ziff, and exact results"),
}


def system(study: Study) -> tuple[str, int] | None:
    """None with a field or diluted bonds, and for imported data, which could be of anything."""
    if study.imported or study.field or study.bond_probability not in (None, 1):
        return None
    return ("site" if study.model == "site" else study.clusters), study.dim


def is_papers(study: Study) -> bool:
    return system(study) == ("geometric", 3) and study.input == "largest"


def references(study: Study) -> dict:
    """Notes by estimator and quantity, and the `source` of the known values."""
    notes: dict = dict(_PAPER) if is_papers(study) else {}
    key = system(study)
    if key in _KNOWN and study.subject != "minority":
        *values, source = _KNOWN[key]
        names = ("threshold", "nu", "fractal_dimension")
        known = {name: f"known: {value}" for name, value in zip(names, values, strict=True)}
        notes |= {"pca": known, "dann": known, "wrapping": known, "source": source}
    elif key == ("geometric", 3) and study.subject == "minority":
        _, nu, dimension, notes["source"] = _KNOWN["site", 3]
        notes["wrapping"] = {
            "nu": f"ordinary percolation: {nu}",
            "fractal_dimension": f"ordinary percolation: {dimension}",
        }
    return notes
