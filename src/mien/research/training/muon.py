"""Muon (Jordan and others, 2024): momentum steps made orthogonal, here for convolutions too."""

from collections.abc import Iterable

import torch
from torch import Tensor


def orthogonal(matrix: Tensor) -> Tensor:
    """Bring a wide matrix's singular values near 1 by Newton-Schulz steps."""
    result = (matrix / (matrix.norm() + 1e-9)).bfloat16()
    for _ in range(5):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        result = torch.addmm(result, polynomial, result, beta=3.4445)
    return result


class Muon(torch.optim.Optimizer):
    """The optimiser for hidden weights; its rate and decay are on AdamW's scale."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Apply the gradients."""
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                matrix = weight.grad.lerp(momentum, 0.9).flatten(1)
                tall = matrix.shape[0] > matrix.shape[1]
                change = orthogonal(matrix.T).T if tall else orthogonal(matrix)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = 0.2 * max(matrix.shape) ** 0.5 * group["lr"]
                weight.sub_(change.reshape(weight.shape), alpha=rate)
