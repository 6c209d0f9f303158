"""How the weights of Behnke's network move: RPROP, and what helps either optimiser.

Activities are never negative, so the gradients of a template's weights mostly agree, and say
little more than that the unit's bias should move.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from mien.research.training.pyramid import Pyramid, State

FASTER, SLOWER = 1.2, 0.5
LONGEST_STEP = 4
"""As a multiple of the shortest."""

MEMORY = 0.7
"""The share of RPROP's gradient that comes from earlier subsets."""


def groups(pyramid: Pyramid) -> list[dict[str, Any]]:
    """The parameters, each with a `scale` that makes the steps of a large template small."""
    found = [{"params": [*pyramid.biases.values(), *pyramid.starts.values()], "scale": 1.0}]
    for link in pyramid.links:
        weight = pyramid.weights[link.name].get_parameter("weight")
        fan_in = len(weight) if link.kind == "spread" else weight[0].numel()
        found.append({"params": [weight], "scale": (100 / fan_in) ** 0.5})
    return found


@contextmanager
def centred(pyramid: Pyramid, state: State) -> Iterator[None]:
    """Take a step as if each quantity had zero mean in `state`.

    The part of each gradient that only moves the mean is left to the bias, and the bias then makes
    up for what the weights did to the mean. Means are capped, so that when activity runs away the
    weights can still bring it down.
    """
    before = []
    for link in (link for link in pyramid.links if link.signed):
        weight, bias = (
            pyramid.weights[link.name].get_parameter("weight"),
            pyramid.biases[link.target],
        )
        sources = [state[name].detach() for name in (link.source, link.inhibitors) if name]
        means = torch.cat(sources, 1).mean((0, 2, 3)).clamp(max=0.5)[:, None, None]
        gradient, values = weight.grad, weight.data
        assert gradient is not None
        if link.kind == "spread":  # a unit meets one weight of the window
            gradient, values = gradient.transpose(0, 1), values.transpose(0, 1)
            means = means / values[0, 0].numel()
        gradient -= bias.grad[:, None] * means
        before.append((values, means, bias.data, (values * means).sum((1, 2, 3))))
    yield
    for values, means, bias, drive in before:
        bias -= ((values * means).sum((1, 2, 3)) - drive)[:, None, None]


class Rprop(torch.optim.Optimizer):
    """RPROP (Riedmiller and Braun, 1993) for small subsets. A group's `lr` is its shortest step.

    From one small subset to the next a gradient's sign flips by chance, and each flip halves a
    step. So the gradient remembers earlier subsets, and steps have a lower limit.
    """

    def __init__(self, parameters: list[dict[str, Any]]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move each weight against its gradient's sign, unless that has just changed."""
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                gradient, last, size = (
                    self.state[weight].setdefault(key, torch.zeros_like(weight))
                    for key in ("gradient", "sign", "size")
                )
                sign = gradient.lerp_(weight.grad, 1 - MEMORY).sign()
                agreement = sign * last
                size *= torch.where(agreement > 0, FASTER, torch.where(agreement < 0, SLOWER, 1))
                size.clamp_(group["lr"], LONGEST_STEP * group["lr"])
                weight -= last.copy_(sign * (agreement >= 0)) * size
