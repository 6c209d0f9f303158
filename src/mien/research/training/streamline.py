"""Rewrite a quantised graph into one with the same results that ONNX Runtime runs faster."""

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_node

from mien.faces import Array

TO_CHANNELS_LAST, TO_PLANES = (0, 2, 3, 1), (0, 3, 1, 2)


class Rewriter:
    """A graph's nodes and constants, open to change."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph, self.nodes = graph, list(graph.node)
        self.constants = {tensor.name: tensor for tensor in graph.initializer}

    def constant(self, name: str, value: Array) -> str:
        """Add or replace a constant."""
        self.constants[name] = numpy_helper.from_array(value, name)
        return name

    @property
    def stem(self) -> onnx.NodeProto:
        """The first convolution."""
        return next(node for node in self.nodes if node.op_type == "QLinearConv")

    def given(self, node: onnx.NodeProto) -> list[Array]:
        """The constants that a node takes after its first input."""
        return [numpy_helper.to_array(self.constants[name]) for name in node.input[1:]]

    def read_bytes(self, zero: int, scale: float) -> None:
        """Feed the picture's bytes straight to a stem calibrated for (byte - `zero`) * `scale`."""
        stem = self.stem
        own_scale, own_zero, *_ = self.given(stem)
        if np.isclose(own_scale, scale) and own_zero == zero:  # the samples reached black and white
            planes = make_node("Transpose", [self.graph.input[0].name], ["bytes"], perm=TO_PLANES)
            self.nodes.insert(0, planes)
            stem.input[0] = "bytes"

    def pair_stem(self) -> None:
        """Make the stem compute two neighbouring outputs at once.

        The fast kernel needs a multiple of four channels, and gains from more, so the pixels
        between one pair of outputs and the next become the channels of one pixel.
        """
        stem = self.stem
        given = self.given(stem)
        layout = {each.name: each.ints for each in stem.attribute}
        (stride, _), pad = layout["strides"], layout["pads"][0]
        outputs, colours, height, width = given[2].shape
        span = 2 * stride
        before, after = -(-pad // span), -(-(width - stride - pad) // span)
        weights = np.zeros((2, outputs, height, (before + 1 + after) * span, colours), np.int8)
        for n in range(2):
            first = before * span + n * stride - pad
            weights[n, :, :, first : first + width] = given[2].transpose(0, 2, 3, 1)
        weights = weights.reshape(2 * outputs, height, -1, span * colours)
        self.constant(stem.input[3], weights.transpose(TO_PLANES))
        for index in (4, 5, 8):  # each output's scale, zero and bias
            self.constant(stem.input[index], np.tile(given[index - 1], 2))
        packed = self.constant("packed_shape", np.array([0, 0, -1, span * colours]))
        apart = self.constant("apart_shape", np.array([0, 0, -1, outputs]))
        place = self.nodes.index(stem)
        self.nodes[place : place + 1] = [
            make_node("Transpose", stem.input[:1], ["pixels_last"], perm=TO_CHANNELS_LAST),
            make_node("Reshape", ["pixels_last", packed], ["packed"]),
            make_node("Transpose", ["packed"], ["rows"], perm=TO_PLANES),
            make_node(
                "QLinearConv",
                ["rows", *stem.input[1:]],
                ["pairs"],
                strides=(stride, 1),
                pads=(pad, before, pad, after),
            ),
            make_node("Transpose", ["pairs"], ["pairs_last"], perm=TO_CHANNELS_LAST),
            make_node("Reshape", ["pairs_last", apart], ["apart"]),
            make_node("Transpose", ["apart"], stem.output, perm=TO_PLANES),
        ]

    def double_by_copying(self) -> None:
        """Replace each doubling in size, which goes byte by byte, with copies of whole pixels."""
        makers = {node.output[0]: node for node in self.nodes}
        for node in [node for node in self.nodes if node.op_type == "Resize"]:
            channels = self.constants[makers[node.input[0]].input[3]].dims[0]
            last, wide, tall, whole, shape = (f"{node.output[0]}_{step}" for step in range(5))
            place = self.nodes.index(node)
            self.nodes[place : place + 1] = [
                make_node("Transpose", node.input[:1], [last], perm=TO_CHANNELS_LAST),
                make_node("Concat", [last, last], [wide], axis=3),
                make_node("Concat", [wide, wide], [tall], axis=2),
                make_node(
                    "Reshape", [tall, self.constant(shape, np.array([0, -1, 0, channels]))], [whole]
                ),
                make_node("Transpose", [whole], node.output, perm=TO_PLANES),
            ]

    def finish(self) -> None:
        """Put back what the outputs need, and nothing else."""
        needed, kept = {output.name for output in self.graph.output}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = [tensor for name, tensor in self.constants.items() if name in needed]
        del self.graph.node[:], self.graph.initializer[:], self.graph.value_info[:]
        self.graph.node.extend(reversed(kept))
        self.graph.initializer.extend(constants)
