"""How PCA and the DANN both report T(L) and its extrapolation."""

from dataclasses import asdict
from typing import Any

from spinperc_flows.analysis.learner import Extrapolation
from spinperc_flows.figures.chart import Rows
from spinperc_scaling.estimate import as_dict


def details_and_tables(
    name: str, extrapolation: Extrapolation, by_size: dict[int, dict[str, Any]]
) -> tuple[dict[str, Any], dict[str, Rows]]:
    """`by_size` has what else is known of each size."""
    sizes, rows = [], []
    for size, more in by_size.items():
        crossing = as_dict(extrapolation.crossings.get(size))
        reason = None if crossing else extrapolation.missing.get(size, extrapolation.reason)
        sizes.append({"size": size, "crossing": crossing, "reason": reason} | more)
        plain = {
            key: value for key, value in sizes[-1].items() if isinstance(value, str | int | float)
        }
        rows.append({"size": size, **(crossing or {})} | plain)
    variants = [asdict(variant) for variant in extrapolation.variants]
    line = asdict(extrapolation.line) if extrapolation.line else None
    details = {"sizes": sizes, "extrapolation": line, "variants": variants}
    return details, {f"{name}_sizes": rows, f"{name}_variants": variants}
