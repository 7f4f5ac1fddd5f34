"""Which convolutions go to int8: all but the fewest that must stay in float to keep the loss within the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_sdk.converters.graph import Node
from edge_sdk.progress import track

# The loss with just these convolutions in int8.
Loss = Callable[[Sequence[Node]], float]

_FIRST_GROUPS = 16
_SPLITS = 20


@dataclass(frozen=True)
class _Group:
    convs: Sequence[Node]
    damage: float


def choose_int8(
    convs: Sequence[Node], work: Callable[[Node], float], loss: Loss, quick_loss: Loss, budget: float
) -> tuple[list[Node], float]:
    """The convolutions to quantize, and their loss. `quick_loss` only has to rank them."""
    if (drop := loss(convs)) <= budget:
        return list(convs), drop
    # Those that do the least damage for the arithmetic they speed up come first.
    groups = sorted(_measure_damage(convs, quick_loss), key=lambda group: group.damage / sum(map(work, group.convs)))
    fits, fails = 0, len(groups)
    best: tuple[list[Node], float] = ([], 0.0)
    for _ in track(range(len(groups).bit_length()), "Fitting the accuracy budget"):
        if fails - fits > 1:
            count = (fits + fails) // 2
            chosen = [conv for group in groups[:count] for conv in group.convs]
            if (drop := loss(chosen)) <= budget:
                fits, best = count, (chosen, drop)
            else:
                fails = count
    return best


def _measure_damage(convs: Sequence[Node], loss: Loss) -> list[_Group]:
    """Try runs of neighbouring layers, and keep halving the worst, so that depth does not add trials."""
    size = -(-len(convs) // _FIRST_GROUPS)
    runs = [convs[start : start + size] for start in range(0, len(convs), size)]
    groups = [_Group(run, loss(run)) for run in track(runs, "Ranking layers by damage")]
    for _ in track(range(_SPLITS), "Narrowing down the worst layers"):
        worst = max((group for group in groups if len(group.convs) > 1), key=lambda group: group.damage, default=None)
        if worst:
            groups.remove(worst)
            middle = len(worst.convs) // 2
            groups += [_Group(half, loss(half)) for half in (worst.convs[:middle], worst.convs[middle:])]
    return groups
