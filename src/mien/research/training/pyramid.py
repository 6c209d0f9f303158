"""Behnke's Neural Abstraction Pyramid, and its three configurations.

A configuration is data: groups of quantities, the links between them, and the order in which an
iteration updates them. Weights are shared over places and over iterations.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

State = dict[str, Tensor]


@dataclass(frozen=True)
class Link:
    """Weights from a window of `source` to each unit of `target`.

    A `forward` link steps `stride` source units for each target unit, and a `backward` link
    `stride` target units for each source unit. A `spread` link is a backward link with separate
    weights for each place in its window. A `signed` link's weights from `source` are never
    negative, and those from its `inhibitors`, a second source, never positive.
    """

    source: str
    target: str
    window: tuple[int, int]
    kind: Literal["forward", "backward", "spread"] = "forward"
    stride: int = 1
    padding: int = 0
    signed: bool = False
    inhibitors: str | None = None

    @property
    def name(self) -> str:
        """The key of this link's weights."""
        return f"{self.source}>{self.target}"


@dataclass(frozen=True)
class Configuration:
    """The shape of a pyramid.

    `phases` lists what one iteration does: each phase updates the targets of its links at once,
    from the state before that phase. `entry` phases run once, before the first iteration.

    With `beta`, a unit follows equation 1: softplus, a bias and a start value. Without, it adds
    its batch-normalised links to its last value and is rectified.
    """

    quantities: dict[str, int]
    phases: list[list[Link]]
    iterations: int
    entry: list[list[Link]] = field(default_factory=list)
    beta: float | None = None
    grids: dict[str, tuple[int, int]] = field(default_factory=dict)


def sweeping(stem: Link, quantities: tuple[int, int, int, int]) -> Configuration:
    """Three layers above a stem, swept upward and then downward in each of two iterations."""

    def forward(source: str, target: str) -> Link:
        return Link(source, target, (3, 3), stride=2, padding=1)

    def lateral(layer: str) -> Link:
        return Link(layer, layer, (3, 3), padding=1)

    return Configuration(
        quantities={"image": 3, **dict(zip(("stem", "L0", "L1", "L2"), quantities, strict=True))},
        entry=[[stem], [forward("stem", "L0")]],
        phases=[
            [forward("L0", "L1")],
            [forward("L1", "L2")],
            [lateral("L2")],
            [lateral("L1"), Link("L2", "L1", (1, 1), "backward", stride=2)],
            [lateral("L0"), Link("L1", "L0", (1, 1), "backward", stride=2)],
        ],
        iterations=2,
    )


def wide() -> Configuration:
    """The wide pass: layers at strides 8, 16 and 32 of a picture of any size."""
    return sweeping(Link("image", "stem", (4, 4), stride=4), (16, 32, 48, 64))


def close_up() -> Configuration:
    """The close-up: layers at strides 4, 8 and 16 of a window."""
    return sweeping(Link("image", "stem", (4, 4), stride=2, padding=1), (16, 32, 64, 96))


def behnke(colours: int = 1) -> Configuration:
    """The network of the paper's section 3: E is excitatory, I inhibitory and X the input."""
    quantities = {"E0": 4, "I0": 2, "E1": 8, "I1": 4, "E2": 16, "I2": 8, "E3": 10, "I3": 5}
    sizes = [(36, 48), (18, 24), (9, 12), (1, 1)]

    def link(source: int, target: int, window: tuple[int, int], **geometry: Any) -> Link:
        return Link(
            f"E{source}", f"E{target}", window, signed=True, inhibitors=f"I{source}", **geometry
        )

    links = [link(2, 3, sizes[2]), link(3, 2, sizes[2], kind="spread"), link(3, 3, (1, 1))]
    links.append(Link("E3", "I3", (1, 1), signed=True))
    for z in range(3):
        links.append(Link(f"X{z}", f"E{z}", (5, 5), padding=2))
        links.append(link(z, z, (3, 3), padding=1))
        links.append(Link(f"E{z}", f"I{z}", (5, 5), padding=2, signed=True))
    for z in range(2):
        links.append(link(z, z + 1, (4, 4), stride=2, padding=1))
        links.append(link(z + 1, z, (2, 2), kind="spread", stride=2))
    return Configuration(
        quantities=quantities | {f"X{z}": colours for z in range(3)},
        phases=[links],
        iterations=10,
        beta=10.0,
        grids={name: sizes[int(name[1])] for name in quantities},
    )


class Pyramid(nn.Module):
    """A hierarchical recurrent network with local links."""

    def __init__(self, configuration: Configuration) -> None:
        super().__init__()
        self.configuration = configuration
        quantities = configuration.quantities
        self.links = [link for ph in configuration.entry + configuration.phases for link in ph]
        self.weights = nn.ModuleDict()
        self.norms = nn.ModuleDict()
        for link in self.links:
            convolution = nn.ConvTranspose2d if link.kind == "spread" else nn.Conv2d
            stride = 1 if link.kind == "backward" else link.stride
            ends = (
                quantities[link.source] + quantities.get(link.inhibitors or "", 0),
                quantities[link.target],
            )
            self.weights[link.name] = convolution(
                *ends, link.window, stride, link.padding, bias=False
            )
            if configuration.beta is None:
                once = any(link in phase for phase in configuration.entry)
                for iteration in range(1 if once else configuration.iterations):
                    self.norms[f"{link.name}@{iteration}"] = nn.BatchNorm2d(ends[1])
        self.biases, self.starts = (
            nn.ParameterDict(
                {name: torch.zeros(quantities[name], 1, 1) for name in configuration.grids}
            )
            for _ in range(2)
        )

    def templates(self, link: Link) -> tuple[Tensor, Tensor]:
        """Views of a link's weights from its source and from its inhibitors: (to, from, y, x)."""
        weight = self.weights[link.name].get_parameter("weight").data
        weight = weight.transpose(0, 1) if link.kind == "spread" else weight
        count = self.configuration.quantities[link.source]
        return weight[:, :count], weight[:, count:]

    def keep_signs(self) -> None:
        """Set to zero each weight that has left its side of zero."""
        for excitatory, inhibitory in (self.templates(link) for link in self.links if link.signed):
            excitatory.clamp_(min=0)
            inhibitory.clamp_(max=0)

    def fold(self) -> None:
        """Give each iteration a copy of each link with its batch norm folded in, for export."""
        for key, norm in self.norms.items():
            weights = self.weights[key.partition("@")[0]]
            self.norms[key] = fuse_conv_bn_eval(weights.eval(), norm.eval())  # type: ignore[type-var, arg-type]
        self.weights.update({name: nn.Identity() for name in self.weights})

    def start(self, count: int) -> State:
        """The learned values at t = 0, for `count` pictures."""
        grids = self.configuration.grids
        return {name: value.expand(count, -1, *grids[name]) for name, value in self.starts.items()}

    def forward(
        self, inputs: State, iterations: int | None = None, state: State | None = None
    ) -> list[State]:
        """The state after each iteration, beginning from `state` or from the start values."""
        if state is None:
            state = self.start(next(iter(inputs.values())).shape[0])
        steady: State = {}  # what the inputs contribute, which is the same in every iteration
        for phase in self.configuration.entry:
            state = self.update(phase, state, inputs, steady, 0)
        states = []
        for iteration in range(iterations or self.configuration.iterations):
            for phase in self.configuration.phases:
                state = self.update(phase, state, inputs, steady, iteration)
            states.append(state)
        return states

    def update(
        self, phase: list[Link], state: State, inputs: State, steady: State, iteration: int
    ) -> State:
        """Equation 1, for all the units that the phase's links reach."""
        beta = self.configuration.beta
        sums: State = dict(self.biases) if beta else dict(state)
        for link, drive in self.drives(phase, state, inputs, steady):
            if beta is None:
                drive = self.norms[f"{link.name}@{iteration}"](drive)
            if link.kind == "backward":
                drive = functional.interpolate(drive, scale_factor=link.stride)
            sums[link.target] = drive + sums[link.target] if link.target in sums else drive
        return state | {
            name: functional.softplus(sums[name], beta) if beta else sums[name].relu()
            for name in dict.fromkeys(link.target for link in phase)
        }

    def drives(
        self, phase: list[Link], state: State, inputs: State, steady: State
    ) -> Iterator[tuple[Link, Tensor]]:
        """Each link's weighted sum."""
        joined: State = {}
        for link in phase:
            weights = self.weights[link.name]
            if link.source in inputs:
                if link.name not in steady:
                    steady[link.name] = weights(inputs[link.source])
                yield link, steady[link.name]
            elif link.inhibitors:
                if link.source not in joined:
                    joined[link.source] = torch.cat([state[link.source], state[link.inhibitors]], 1)
                yield link, weights(joined[link.source])
            else:
                yield link, weights(state[link.source])
