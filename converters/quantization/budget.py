"""Which layers take their cheaper form: all but the fewest that must stay exact to keep the loss within the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edge_sdk.converters.graph import Node
from edge_sdk.core.progress import track

# The loss with just these layers in that form.
Loss = Callable[[Sequence[Node]], float]

# Each group costs one trial of the model, and each halving two, so ranking takes 72 trials whatever its depth.
_GROUPS_AT_FIRST = 20
_HALVINGS_OF_THE_WORST = 26


@dataclass(frozen=True)
class _Group:
    layers: Sequence[Node]
    damage: float


def choose_layers(
    layers: Sequence[Node], work: Callable[[Node], float], loss: Loss, quick_loss: Loss, budget: float
) -> list[Node]:
    """`quick_loss` only has to rank the layers."""
    if not layers or loss(layers) <= budget:
        return list(layers)
    # Those that do the least damage for the arithmetic they speed up come first.
    groups = sorted(_measure_damage(layers, quick_loss), key=lambda group: group.damage / sum(map(work, group.layers)))
    fits, fails = 0, len(groups)
    best: list[Node] = []
    for _ in track(range(len(groups).bit_length()), "Fitting the accuracy budget"):
        if fails - fits > 1:
            count = (fits + fails) // 2
            chosen = [layer for group in groups[:count] for layer in group.layers]
            if loss(chosen) <= budget:
                fits, best = count, chosen
            else:
                fails = count
    return best


def _measure_damage(layers: Sequence[Node], loss: Loss) -> list[_Group]:
    """Try runs of neighbouring layers, and keep halving the worst, so that depth does not add trials."""
    size = -(-len(layers) // _GROUPS_AT_FIRST)
    runs = [layers[start : start + size] for start in range(0, len(layers), size)]
    groups = [_Group(run, loss(run)) for run in track(runs, "Ranking layers by damage")]
    for _ in track(range(_HALVINGS_OF_THE_WORST), "Narrowing down the worst layers"):
        worst = max((group for group in groups if len(group.layers) > 1), key=lambda group: group.damage, default=None)
        if worst:
            groups.remove(worst)
            middle = len(worst.layers) // 2
            groups += [_Group(half, loss(half)) for half in (worst.layers[:middle], worst.layers[middle:])]
    return groups
