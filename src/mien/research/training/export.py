"""Export a trained network to ONNX, and quantise it to int8."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from mien.faces import Array
from mien.research.training.loop import planes
from mien.research.training.pyramid import Pyramid
from mien.research.training.streamline import Rewriter
from mien.research.training.wide import CONTRAST, MID_GREY


class FromBytes(nn.Module):
    """A network behind the (n, height, width, 3) bytes that its callers have."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network)
        for part in list(self.network.modules()):
            if isinstance(part, Pyramid):
                part.fold()

    def forward(self, pixels: Tensor) -> object:
        """The network's outputs."""
        return self.network(planes(pixels))


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    """The inputs on which the range of each activation is measured."""

    def __init__(self, batches: Iterable[Array]) -> None:
        self.feeds = ({"pixels": batch} for batch in batches)

    def get_next(self) -> dict[str, Array] | None:
        """The next input, or None after the last."""
        return next(self.feeds, None)


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the exporter's and the quantiser's advice to their own developers off the terminal."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
            yield
    finally:
        logging.disable(logging.NOTSET)


def to_onnx(
    network: nn.Module, inputs: dict[str, Tensor], free_axes: tuple[int, ...], role: str
) -> onnx.ModelProto:
    """The network in float32, marked with its role. Each input may vary along `free_axes`."""
    shapes = [dict.fromkeys(free_axes, torch.export.Dim.DYNAMIC)] * len(inputs)
    with quietly():
        program = torch.onnx.export(
            network.cpu().eval().to(memory_format=torch.contiguous_format),  # type: ignore[call-overload]
            tuple(inputs.values()),
            input_names=list(inputs),
            dynamic_shapes=shapes if free_axes else None,
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]  # stack traces, with the paths of whoever exported
    onnx.helper.set_model_props(model, {"mien": role})
    return model


def quantise(model: onnx.ModelProto, batches: list[Array], path: Path, *, clip: bool) -> None:
    """Write the model with its hidden convolutions in int8; the heads stay exact.

    Weights use 7 bits. Without VNNI, ONNX Runtime adds pairs of u8 x s8 products in 16 bits,
    which 8-bit weights would saturate. With `clip`, the ranges leave out the rarest activations;
    that keeps them all in memory, so only two batches are read.
    """
    hidden, names = set(), []
    for node in model.graph.node:
        body = node.op_type == "Conv" and "head" not in node.input[1]
        if body or (node.op_type in ("Relu", "Add", "Resize") and node.input[0] in hidden):
            hidden.update(node.output)
            names.append(node.name)
    with tempfile.TemporaryDirectory() as folder, quietly():
        onnx.save(model, exact := Path(folder) / "float.onnx")
        quantization.quantize_static(
            exact,
            path,
            Samples(batches[:2] if clip else batches),
            calibrate_method=quantization.CalibrationMethod["Percentile" if clip else "MinMax"],
            quant_format=quantization.QuantFormat.QOperator,
            nodes_to_quantize=names,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )


def write(network: nn.Module, role: str, samples: list[Array], path: Path) -> None:
    """Export and quantise one of the default networks, given some batches of its inputs."""
    example = {"pixels": torch.from_numpy(samples[0][:2])}
    quantise(
        to_onnx(FromBytes(network), example, (0, 1, 2) if role == "wide" else (0,), role),
        samples,
        path,
        clip=role == "embedding",
    )
    model = onnx.load(path)
    rewriter = Rewriter(model.graph)
    if role == "wide":
        rewriter.read_bytes(MID_GREY, 1 / CONTRAST)
    rewriter.pair_stem()
    rewriter.double_by_copying()
    rewriter.finish()
    if role == "embedding":
        model.metadata_props.add(key="mirror", value="0")
    onnx.save(model, path)
