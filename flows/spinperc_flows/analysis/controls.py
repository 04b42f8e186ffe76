"""What a learner's T(L) must differ from, if the learner is to have added anything."""

from collections.abc import Mapping

import numpy as np

from spinperc_scaling.estimate import Estimate

MIDPOINT, STEEPEST, NO_ADVERSARY = "midpoint", "steepest", "without_adversary"
_AGREEMENT = 2.0  # errors of T(L), as a root mean square over the sizes

Controls = dict[str, dict[int, float]]  # by name, then by size


def what_it_added(
    learner: str, ranges: str, symbol: str, places: Mapping[int, Estimate], controls: Controls
) -> str | None:
    """One sentence. `ranges` names what the midpoint is of."""
    distances, agreeing = {}, []
    for name, control in controls.items():
        if sizes := [size for size in places if size in control]:
            gaps = np.array([places[size].value - control[size] for size in sizes])
            errors = np.array([places[size].total for size in sizes])
            distances[name] = float(np.sqrt(np.mean(gaps**2)))
            if distances[name] <= _AGREEMENT * np.sqrt(np.mean(errors**2)):
                agreeing.append(name)
    plain = {MIDPOINT: f"the midpoint of {ranges}", STEEPEST: "the steepest point of its input"}
    plain = {name: words for name, words in plain.items() if name in distances}
    if not plain:
        return None
    if same := [plain[name] for name in plain if name in agreeing]:
        sentence = (
            f"{learner} added nothing to {' or to '.join(same)}, "
            f"with which {symbol}(L) agrees within two errors"
        )
    else:
        apart = " and ".join(f"{distances[name]:.2g} from {plain[name]}" for name in plain)
        sentence = f"{learner} moved {symbol}(L) by {apart}, which is more than two errors"
    if NO_ADVERSARY in distances:
        verdict = "within" if NO_ADVERSARY in agreeing else "more than"
        shift = distances[NO_ADVERSARY]
        sentence += f"; its adversary moved {symbol}(L) by {shift:.2g}, {verdict} two errors"
    return sentence
