"""Which units share a job.

Work goes in turns of up to `options.jobs` jobs. The turns get shorter towards the end, so that the
jobs on fast nodes take over from those on slow ones, and all end together.
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from spinperc.slurm.options import Options

_SHORTEST_SECONDS = 60  # less work than this is not worth a job's start
# But steering waits for each round, so a small one is spread over a few jobs that are shorter.
_MOST_SHORT_JOBS, _SHORT_SECONDS = 64, 5
_SHARE_OF_LIMIT = 0.25  # that a job's forecast may fill, since the forecast is rough
_SHARE_OF_REST = 0.75  # of the work, for one turn


def job_count(core_seconds: float, units: int, options: Options) -> int:
    """About how many jobs `pack` makes of so many units."""
    full, last = _turns(core_seconds, options)
    return min(units, full * options.jobs + sum(_jobs_in(turn, options) for turn in last))


def pack(seconds: Sequence[float], options: Options) -> list[list[int]]:
    """For each job, the numbers of its units, of which these are the forecasts for one core.

    Each turn takes the next stretch of the units, so that results come roughly in order.
    """
    full, last = _turns(sum(seconds), options)
    turns = [_full_turn(options)] * full + last
    ends = list(accumulate(turns[:-1]))
    stretches: list[list[int]] = [[] for _ in turns]
    for number, before in enumerate(accumulate(seconds[:-1], initial=0.0)):
        stretches[bisect_right(ends, before)].append(number)
    return [
        hand
        for turn, stretch in zip(turns, stretches, strict=True)
        for hand in _deal(stretch, seconds, _jobs_in(turn, options))
    ]


def _full_turn(options: Options) -> float:
    return _SHARE_OF_LIMIT * options.limit_seconds * options.cores * options.jobs


def _turns(core_seconds: float, options: Options) -> tuple[int, list[float]]:
    """The number of turns of the greatest length, and the core seconds of each later one."""
    longest = _full_turn(options)
    shortest = _SHORTEST_SECONDS * options.cores * options.jobs
    full = max(0, math.ceil(core_seconds / longest) - 1)
    left, last = core_seconds - full * longest, []
    while options.jobs > 1 and (1 - _SHARE_OF_REST) * left > shortest:
        last.append(_SHARE_OF_REST * left)
        left -= last[-1]
    return full, [*last, left]


def _jobs_in(core_seconds: float, options: Options) -> int:
    """Of one turn."""
    seconds = core_seconds / options.cores
    worth_starting = int(seconds / _SHORTEST_SECONDS)
    short = min(int(seconds / _SHORT_SECONDS), _MOST_SHORT_JOBS)
    needed = math.ceil(options.jobs * core_seconds / _full_turn(options))
    return min(max(1, worth_starting, short, needed), options.jobs)


def _deal(numbers: list[int], seconds: Sequence[float], count: int) -> list[list[int]]:
    """The longest unit first, each to the job that has least so far.

    Neighbouring units go to different jobs, so all jobs share the forecast's errors.
    """
    hands: list[list[int]] = [[] for _ in range(min(count, len(numbers)))]
    loads = [(0.0, hand) for hand in range(len(hands))]
    for number in sorted(numbers, key=lambda number: -seconds[number]):
        load, hand = loads[0]
        heapq.heapreplace(loads, (load + seconds[number], hand))
        hands[hand].append(number)
    return [sorted(hand) for hand in hands if hand]
