"""Conversions of the messages in common.proto."""

import numpy as np

from spinperc_core.blocks import Blocks
from spinperc_core.v1 import common_pb2


def blocks_to_message(blocks: Blocks) -> common_pb2.Blocks:
    sums = {name: {"values": values.tolist()} for name, values in blocks.sums.items()}
    return common_pb2.Blocks(counts=blocks.counts.tolist(), sums=sums)  # type: ignore[arg-type]


def blocks_from_message(message: common_pb2.Blocks) -> Blocks:
    # Sorted, because the order of a protobuf map differs from one process to the next.
    sums = {name: np.array(message.sums[name].values) for name in sorted(message.sums)}
    return Blocks(np.array(message.counts, np.int64), sums)
