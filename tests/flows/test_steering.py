"""Steering, on a made-up model whose wrapping probability scales exactly."""

import numpy as np
from scipy.special import ndtr

from spinperc_core.blocks import Blocks
from spinperc_flows.estimators import analyse
from spinperc_flows.ledger import Completed, Ledger, Receipt
from spinperc_flows.measurements import Measurements
from spinperc_flows.orders import scan_orders
from spinperc_flows.steering import Steering
from spinperc_flows.study_file import load_study

THRESHOLD, NU = 3.137, 0.8
STUDY = {
    "sizes": [8, 16, 32, 64, 128],
    "scan": {"start": 1, "stop": 9, "step": 1},
    "samples": 256,
    "measure_only": True,
    "target_error": 0.0002,
    "budget": 10**13,
}


def steer(threshold=THRESHOLD, correction=0, **changes):
    study, ledger = load_study(STUDY, changes), Ledger()
    random = np.random.default_rng(1)

    def deliver(orders):
        for order in orders:
            u = (order.control - threshold) * order.size ** (1 / NU) / 2
            chance = ndtr(u + correction * order.size**-0.7)
            columns = {
                "wrap_any": random.random(order.count) < chance,
                "largest": order.size**2.5 * random.exponential(size=order.count),
                "mean_size": order.size**2 * random.exponential(size=order.count),
            }
            blocks = Blocks.of(np.arange(order.count), columns)
            ledger.add(Completed(Receipt(order), blocks, Blocks(blocks.counts, {})))

    deliver(scan_orders(study))
    scanned = sum(d.order.count * study.charge(d.order.size) for d in ledger.at())
    steering = Steering(study, ledger)
    for orders in steering.rounds():
        assert not orders or 0 < steering.share_of_rest(orders) < 1
        deliver(orders)
    added = sum(d.order.count * study.charge(d.order.size) for d in ledger.at()) - scanned
    return (
        steering.verdict,
        analyse(Measurements(study, ledger.points()))["wrapping"],
        ledger,
        added,
    )


def test_a_wide_range_is_narrowed_until_the_target_is_reached():
    verdict, found, ledger, _ = steer(target_nu_error=0.03)
    assert "was reached" in verdict
    assert found.threshold.total <= 0.0002 and found.nu.total <= 0.03
    assert abs(found.threshold.value - THRESHOLD) < 3 * found.threshold.total
    assert abs(found.nu.value - NU) < 3 * found.nu.total
    assert abs(found.threshold.value - 3.139) > 3 * found.threshold.total  # the control
    assert all(abs(point.control - THRESHOLD) < 0.1 for point in ledger.points(128))
    pieces = [(d.order.size, d.order.control, d.order.first) for d in ledger.at()]
    assert len(set(pieces)) == len(pieces), "no sample is counted twice"


def test_the_budget_is_kept():
    verdict, found, _, added = steer(target_error=1e-7, budget=10**11)
    assert "budget" in verdict
    assert 0.7e11 < added <= 1e11
    assert found.threshold.total > 1e-7


def test_a_range_with_no_crossing_gets_a_reason_and_no_more_work():
    verdict, found, _, added = steer(threshold=20)
    assert "hardly changes" in verdict
    assert found.threshold is None and added == 0


def test_sizes_that_are_too_small_end_it_early_or_get_a_larger_one():
    small = {"sizes": [4, 6, 8], "correction": 2, "target_error": 1e-4, "budget": 2 * 10**10}
    verdict, found, _, added = steer(**small)
    assert "add 12 to sizes, or set max_size" in verdict
    assert added < small["budget"] / 4
    _, better, ledger, _ = steer(**small, max_size=32)
    assert ledger.points(12) and better.threshold.total < found.threshold.total / 2
