"""What a study will roughly cost, for `spinperc run --dry-run`."""

from collections import Counter
from dataclasses import dataclass

from spinperc_core.lattice import word_count
from spinperc_core.limits import GROUP
from spinperc_core.models.updates import is_plain_ising
from spinperc_core.settings import load_settings
from spinperc_core.store import open_store
from spinperc_core.threads import thread_count
from spinperc_core.unit_cells import known_value
from spinperc_flows.imports import as_imported
from spinperc_flows.orders import Order, imported_orders, scan_orders
from spinperc_flows.study import Study

# Nanoseconds of one core for each site, fitted to the presets on the machine of
# docs/performance.md. They only serve this forecast; no result depends on them.
_GEOMETRIC_CENSUS, _CRITICAL_CENSUS, _PCA, _TRAINING = 2.0, 7.0, 0.5, 10.0
_ALGORITHMS = {"wolff": 45.0, "swendsen-wang": 250.0}
_OTHER_LATTICE, _OTHER_MODEL = 3.0, 100.0  # times the cost of the plain Ising model's updates
_START_SECONDS, _ORDER_SECONDS, _STEP_SECONDS = 20.0, 0.08, 0.0005
_OTHER_TRAININGS = 10  # the default search and its alternatives, in members
_EACH_WALK = 7  # trainings that the paper's search and its other rules add to each member
_CONFUSION_SECONDS = 3.0  # for each size
_CENSUS_BYTES, _MEMBER_BYTES = 200, 400  # for each lattice; for each site


@dataclass(frozen=True)
class Forecast:
    """For an empty store. With a target error, `seconds` grows up to `most_seconds`."""

    points: int
    samples: int
    cores: int
    seconds: float
    most_seconds: float
    disk_bytes: int

    def __str__(self) -> str:
        time = f"about {_duration(self.seconds)}"
        if self.most_seconds > self.seconds:
            time += f" for the scan, and {_duration(self.most_seconds)} if the budget is spent,"
        return (
            f"{self.points:,} points, {self.samples:,} lattices\n"
            f"Time: {time} on {self.cores} cores\n"
            f"Disk: about {self.disk_bytes / 1e9:.2g} GB\n"
            "What is already in the store takes no time and no more room."
        )


def forecast(study: Study) -> Forecast:
    if study.across:
        scans = [forecast(study.at(value)) for value in study.across.values]
        totals = {name: sum(vars(scan)[name] for scan in scans) for name in vars(scans[0])}
        return Forecast(**totals | {"cores": scans[0].cores})
    settings, cores = load_settings(), thread_count()
    if study.imported:
        store = open_store(settings)
        study = as_imported(study, store)
        orders = imported_orders(study, store)
    else:
        orders = scan_orders(study)
    work = sum(_order_seconds(study, order) for order in orders)
    kept = sum(_packed_bytes(study, o) * (o.learned + (not o.imported)) for o in orders if o.kept)
    passing = max((_packed_bytes(study, o) for o in orders if not o.kept), default=0)
    samples = sum(order.count for order in orders)
    disk = kept + samples * _CENSUS_BYTES

    learned = Counter[int]()
    for order in orders:
        learned[study.system.sites(order.size)] += order.count * order.learned
    dann = study.dann
    for sites, count in (+learned).items():
        work += study.pca.enabled * 1e-9 * _PCA * sites * count
        work += _CONFUSION_SECONDS * ("confusion" in study.learners)
        others = _EACH_WALK * dann.members if dann.walks else _OTHER_TRAININGS
        steps = dann.enabled * (2 * dann.members + others) * dann.steps  # each has a control
        work += steps * (_STEP_SECONDS + 1e-9 * _TRAINING * sites * dann.batch_size)
        disk += dann.enabled * dann.members * _MEMBER_BYTES * sites

    steering = 0.0
    if study.target_error:
        middle = study.controls[len(study.controls) // 2]
        typical = Order(study.sizes[-1], middle, GROUP)
        steering = (
            _order_seconds(study, typical) * study.budget / (GROUP * study.charge(typical.size))
        )
        if study.system.kind.may_be_first_order:  # the others leave only sums
            passing = max(passing, _packed_bytes(study, typical))
            middle_size = study.sizes[len(study.sizes) // 2]
            disk += _CENSUS_BYTES * study.budget // study.charge(middle_size)
    return Forecast(
        len({(order.size, order.control) for order in orders}),
        samples,
        cores,
        round(_START_SECONDS + work / cores),
        round(_START_SECONDS + (work + steering) / cores),
        disk + settings.fan_out * passing,
    )


def _sites(study: Study, order: Order) -> int:
    return study.system.sites(order.size)


def _packed_bytes(study: Study, order: Order) -> int:
    return 8 * word_count(_sites(study, order)) * order.count


def _order_seconds(study: Study, order: Order) -> float:
    system = study.system
    model, geometry = system.model_at(order.control), system.geometry(order.size)
    nanoseconds = _GEOMETRIC_CENSUS if system.geometric else _CRITICAL_CENSUS
    if model.thermal and not order.imported:
        # Local updates slow down towards T_c, until cluster updates take over.
        known = model.known(geometry).get("threshold")
        reduced = abs(model.temperature / known_value(known) - 1) if known else 0.03
        reduced += abs(model.values.get("field", 0)) ** 0.6
        local = 1 + 0.1 / max(reduced, order.size**-1.6) ** 1.25
        chosen = local if study.algorithm == "metropolis" else min(local, order.size**0.5 * 6)
        factor = (
            _OTHER_MODEL
            if model.potts_coupling is None
            else _OTHER_LATTICE * (len(model.states) - 1) ** 2
        )
        nanoseconds += _ALGORITHMS.get(study.algorithm, chosen) * (
            1 if is_plain_ising(model, geometry) else factor
        )
    return _ORDER_SECONDS + 1e-9 * nanoseconds * order.count * _sites(study, order)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
