"""The spins' own transition: from the Binder cumulant, or at first order from the energy."""

from contextlib import suppress

from spinperc_flows.analysis.exponents import Growth, combined
from spinperc_flows.analysis.order import FIRST
from spinperc_flows.analysis.resampling import stacked
from spinperc_flows.estimators.base import Estimator, Evidence, Finding
from spinperc_flows.figures.chart import Chart, Panel, Trace, size_traces
from spinperc_flows.figures.crossing import crossing_panels
from spinperc_flows.system import BOND_PROBABILITY
from spinperc_scaling.estimate import Estimate, NoEstimateError
from spinperc_scaling.result import Collapse

_GROWTHS = {"beta_over_nu": ("magnetization", -1), "gamma_over_nu": ("susceptibility", 1)}


def estimate(evidence: Evidence) -> Finding:
    if evidence.order.kind == FIRST:
        return _first_order(evidence)
    study, curves = evidence.study, evidence.observables["binder"]
    table, _ = stacked(curves)
    reason = evidence.objection
    if study.system.parameter == BOND_PROBABILITY:
        reason = "the spins are the same throughout the scan"
    elif study.system.in_field:
        reason = "in a field the spins break no symmetry"
    elif not len(table):
        reason = "the points have too few lattices to give errors"
    fit, charts = Collapse(reason=reason), []
    if not reason:
        fit = evidence.order.without_nu(evidence.binder)
        panels = list(crossing_panels(curves, fit, study.system.symbol, "Binder cumulant U"))
        charts = [Chart("thermal", panels, evidence.sizes)]

    estimates = {"threshold": fit.threshold, "nu": fit.nu} | dict.fromkeys(_GROWTHS)
    reason = fit.reason
    if fit.threshold and fit.nu:
        for name, (observable, sign) in _GROWTHS.items():
            with suppress(NoEstimateError):
                growth = Growth.of(study, evidence.observables[observable], fit.threshold, fit.nu)
                estimates[name] = combined(fit.threshold, 0, (sign, growth))
            if estimates[name] is None:
                reason = f"the {observable} does not collapse"
    details = {"order": evidence.order.kind if fit.threshold else None, "collapse": fit.to_dict()}
    return Finding(estimates, reason, fit.checks, details, charts, result=fit, curves=curves)


def _first_order(evidence: Evidence) -> Finding:
    order, symbol = evidence.order, evidence.study.system.symbol
    estimates: dict[str, Estimate | None] = {
        "threshold": order.threshold,
        "latent_heat": order.latent_heat,
    }
    estimates |= dict.fromkeys(("nu", *_GROWTHS))
    energies = {size: peak.energy for size, peak in order.peaks.items()}
    panels = [Panel(symbol, "e", size_traces(energies), "Energy", order.threshold, yname="energy")]
    for name, label, title in (
        ("shape", "kurtosis − skewness²", "Two sharp peaks give 1"),
        ("gap", "gap in e", f"Latent heat {order.latent_heat or ''}"),
    ):
        values = {size: getattr(peak, name) for size, peak in order.peaks.items()}
        traces = [
            Trace(f"L = {size}", [1 / size], value[:1], [value[1:].std()], size=size)
            for size, value in values.items()
        ]
        panels.append(Panel("1/L", label, traces, title, yname=name))
    chart = Chart("thermal", panels, evidence.sizes)
    return Finding(estimates, order.reason, details={"order": FIRST}, charts=[chart], result=order)


ESTIMATOR = Estimator(
    "Thermal transition", 2, estimate, needs=("binder",), measures="Where the spins order"
)
