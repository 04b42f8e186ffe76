"""The search for the labelled ranges that follows the input: `search = "steepest"`.

The bounds start at the ends of the scan and close in, stage by stage, for as long as a network can
tell them apart. They close in on where the input changes fastest, so the end depends little on the
seed. In `walk.py` the network's own crossing steers them.
"""

from collections.abc import Callable

import numpy as np

from spinperc_dann.pool import Pool
from spinperc_dann.ranges import LEARNT, Ranges, Values, accuracy, centred, clipped, resolution

SHRINK = 3  # the most that a stage divides the reach by
SETTLED = 3  # the search ends on the mean of so many stages that the resolution limited
MOST_STAGES = 16

# Takes the stage's number and ranges, trains, and gives `above` as in `ranges.accuracy`.
Stage = Callable[[int, Ranges], Values]


def order_parameter(pool: Pool, of_spins: bool) -> tuple[Values, Values]:
    """The mean of each point and its error: of the mask's share of the sites, or of |m|."""
    density = pool.lattices.population() / pool.lattices.sites
    points = pool.by_point(np.abs(2 * density - 1) if of_spins else density)
    spread = np.array([each.std(ddof=1) for each in points])
    return np.array([each.mean() for each in points]), spread / np.sqrt(pool.counts)


def search(controls: Values, order: Values, stage: Stage) -> list[Ranges]:
    """The ranges of each stage and then the chosen ones; empty if the ends look alike."""
    path = [clipped(controls, -np.inf, np.inf)]
    reach, settled = path[0].reach, []
    for number in range(MOST_STAGES):
        above = stage(number, path[-1])
        if number == 0 and accuracy(controls, path[0], above) < LEARNT:
            return []
        needed = resolution(controls, path[-1], above)
        if needed >= reach / SHRINK:
            settled.append(needed)
        if len(settled) == SETTLED:
            # The first of them was measured with bounds that were still far apart.
            return [*path, centred(controls, order, float(np.mean(settled[1:])))]
        reach = max(needed, reach / SHRINK)
        path.append(centred(controls, order, reach))
    return path
