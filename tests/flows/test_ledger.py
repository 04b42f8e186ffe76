"""The ledger's sums, and what it holds on to."""

import tracemalloc

import numpy as np

from spinperc_core.blocks import Blocks
from spinperc_flows.ledger import Completed, Ledger, Receipt
from spinperc_flows.orders import Order


def completed(first, at_root=False):
    blocks = Blocks.of(np.arange(1024), {f"column {i}": np.ones(1024) for i in range(20)})
    order = Order(16, 4.3, 1024, first, summed=True, at_root=at_root)
    return Completed(Receipt(order, sums=f"sums/{first}"), blocks, blocks)


def test_samples_at_a_root_are_numbered_with_the_points_but_summed_apart():
    ledger = Ledger()
    for number, at_root in enumerate([False, True, False, True, True]):
        ledger.add(completed(1024 * number, at_root))
    assert (ledger.count(16, 4.3), ledger.at_roots()[16][4.3].count) == (2048, 3072)
    assert [receipt.order.first for receipt in ledger.at()] == [0, 2048]
    assert ledger.next_sample(16, 4.3) == 5120
    assert len(set(ledger.references())) == 5


def test_an_order_leaves_under_a_kilobyte_in_memory():
    ledger, orders = Ledger(), 500
    tracemalloc.start()
    for number in range(orders):
        ledger.add(completed(1024 * number))  # over 10 kB of sums
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert ledger.count(16, 4.3) == 1024 * orders
    assert held < 1000 * orders
