"""The data sets that a study needs, and the requests that make and use them."""

from dataclasses import dataclass

from spinperc_core.errors import InputError
from spinperc_core.limits import GROUP
from spinperc_core.rng import stream
from spinperc_core.rpc.messages import model_to_request
from spinperc_core.store import Store
from spinperc_core.store.catalog import ImportedPoint, open_import
from spinperc_core.v1 import clusters_pb2, sampler_pb2
from spinperc_flows.refusals import check_points
from spinperc_flows.study import Study
from spinperc_flows.system import BOND_PROBABILITY

TRANSIENT_BYTES = 128 << 20  # of lattices in one order, unless a single group has more


@dataclass(frozen=True)
class Order:
    """Some samples at one point."""

    size: int
    control: float
    count: int
    first: int = 0
    kept: bool = False  # whether the lattices stay in the store
    learned: bool = False  # whether PCA and the DANN see them
    imported: str | None = None  # their reference, if they are not to be sampled


def transient_orders(
    study: Study, size: int, control: float, first: int, count: int
) -> list[Order]:
    """Cut into pieces, so that few lattices are in the store at any time."""
    piece = GROUP * max(1, 8 * TRANSIENT_BYTES // (GROUP * study.system.sites(size)))
    end = first + count
    return [Order(size, control, min(piece, end - at), at) for at in range(first, end, piece)]


def scan_orders(study: Study) -> list[Order]:
    """The scan, from the largest size down, so that the longest training starts first."""
    orders = []
    for size in reversed(study.scanned_sizes):
        for control in study.controls:
            if study.keeps(size):
                orders.append(Order(size, control, study.samples, 0, True, study.learns(size)))
            else:
                orders += transient_orders(study, size, control, 0, study.samples)
    return orders


def imported_orders(study: Study, store: Store) -> list[Order]:
    """The study's imported data, refused if it is not what the study describes."""
    orders: dict[tuple[int, float], Order] = {}
    couplings: dict[str, str] = {}  # the name of an import that has them
    for name in study.imported:
        for point in open_import(store, name):
            _check_bonds(study, name, point)
            couplings[point.couplings] = name
            if len(couplings) > 1:
                names = " and ".join(map(repr, couplings.values()))
                raise InputError(f"imported: {names} have different couplings; study them apart")
            for field in ("dim", "model", "field"):
                if (theirs := getattr(point, field)) != (ours := getattr(study, field)):
                    raise InputError(
                        f"{field}: the study has {ours!r}, but the data {name!r} has {theirs!r}"
                    )
            size, control = point.size, point.control
            if (size, control) in orders:
                raise InputError(
                    f"imported: L={size} {study.system.symbol}={control} is there twice; "
                    "import those files together, under one name"
                )
            learned = study.learns(size)
            orders[size, control] = Order(
                size, control, point.count, 0, True, learned, point.dataset
            )
    for size in {size for size, _ in orders}:
        check_points(study, [size], [control for other, control in orders if other == size])
    return sorted(orders.values(), key=lambda order: (-order.size, order.control))


def _check_bonds(study: Study, name: str, point: ImportedPoint) -> None:
    if point.couplings and (
        not study.system.masks_follow_from_spins or study.bond_probability not in (None, 1)
    ):
        field = "clusters" if study.clusters == "fk" else "bond_probability"
        raise InputError(
            f"{field}: the data {name!r} has {point.couplings}, and Fortuin–Kasteleyn bonds are "
            "those of nearest neighbours with J = 1; leave it out, for geometric clusters"
        )


def sample_request(study: Study, order: Order) -> sampler_pb2.SampleRequest:
    seed = study.seed
    if study.system.parameter == BOND_PROBABILITY:  # or all points would share their spins
        seed = int(stream("point", seed, order.control).integers(2**63))
    request = sampler_pb2.SampleRequest(
        size=order.size,
        dim=study.dim,
        lattice=study.lattice,
        boundary=study.boundary,
        aspect=study.aspect,
        count=order.count,
        first=order.first,
        seed=seed,
        algorithm=study.algorithm,
        device=study.device,
        transient=not order.kept,
    )
    model_to_request(study.system.model_at(order.control), request)
    return request


def label_request(study: Study, order: Order, dataset: str) -> clusters_pb2.LabelRequest:
    return clusters_pb2.LabelRequest(
        dataset=dataset,
        bond_probability=study.system.bond_probability_at(order.control),
        neighbours=study.neighbours,
        subject=study.system.subject,
        mask=study.system.learners_input if order.learned and study.input != "spins" else "",
    )
