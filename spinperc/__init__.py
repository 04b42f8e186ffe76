"""Find percolation transitions in spin models.

Each name loads its libraries on first use, so importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spinperc.api.classification import classify
    from spinperc.api.clusters import find_clusters, label_clusters, largest_cluster
    from spinperc.api.comparison import compare
    from spinperc.api.results import load
    from spinperc.api.sampling import sample
    from spinperc.api.studies import run
    from spinperc_core.errors import InputError, SpinpercError
    from spinperc_core.models.base import Model, Parameter
    from spinperc_flows.study import Study
    from spinperc_scaling.collapse import collapse

__all__ = [
    "InputError",
    "Model",
    "Parameter",
    "SpinpercError",
    "Study",
    "classify",
    "collapse",
    "compare",
    "find_clusters",
    "label_clusters",
    "largest_cluster",
    "load",
    "run",
    "sample",
]

_MODULES = {
    "InputError": "spinperc_core.errors",
    "Model": "spinperc_core.models.base",
    "Parameter": "spinperc_core.models.base",
    "SpinpercError": "spinperc_core.errors",
    "Study": "spinperc_flows.study",
    "classify": "spinperc.api.classification",
    "collapse": "spinperc_scaling.collapse",
    "compare": "spinperc.api.comparison",
    "find_clusters": "spinperc.api.clusters",
    "label_clusters": "spinperc.api.clusters",
    "largest_cluster": "spinperc.api.clusters",
    "load": "spinperc.api.results",
    "run": "spinperc.api.studies",
    "sample": "spinperc.api.sampling",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'spinperc' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
