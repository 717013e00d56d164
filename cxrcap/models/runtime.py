"""Runs a network: in ONNX Runtime on a CPU, where that is twice as fast, and else in torch."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

# Squares (batch, 1, side, side) to feature maps and summaries, all float32 on the CPU.
Encode = Callable[[Tensor], tuple[Tensor, Tensor]]


@contextmanager
def one_thread() -> Iterator[None]:
    """A second thread gains the small networks nothing, and spins on the next film's core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def export_graph(encoder: nn.Module, side: int, path: Path) -> None:
    """The graph alone, for one film. It names its weights as the safetensors file does."""
    import onnx
    from onnxscript.optimizer import remove_unused_nodes

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of torch's own use of its internals
        film, whole = torch.rand(1, 1, side, side), f"{folder}/{path.name}"
        torch.onnx.export(encoder.cpu(), (film,), whole, dynamo=True, optimize=False, verbose=False)
        model = onnx.load(whole)
    # The exporter computes a zero bias for each convolution, which keeps the runtime from fusing.
    names = {weights.name for weights in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Conv" and node.input[-1] not in names:
            del node.input[-1]
    remove_unused_nodes(model)
    del model.graph.value_info[:]  # it would still name the weights that were removed
    path.write_bytes(graph_without_weights(model, path.stem, encoder.state_dict().__contains__))


def graph_without_weights(
    model: Any, name: str, is_weight: Callable[[str], bool] = lambda _: True
) -> bytes:
    """It points to them in `name`.safetensors."""
    import onnx

    for weights in model.graph.initializer:
        if is_weight(weights.name):
            onnx.external_data_helper.set_external_data(weights, f"{name}.safetensors")
            weights.ClearField("raw_data")
    # The exporter's notes hold file paths of the machine that trained.
    for part in (model.graph, *model.graph.node, *model.graph.initializer, *model.graph.value_info):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def onnx_session(graph: bytes, arrays: Mapping[str, NDArray[Any]]) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # it warns of each node that it cannot fold
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # torch runs next
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays.values()]
    options.add_external_initializers(list(arrays), values)
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise ValueError(f"An ONNX graph does not fit its weights. {error}") from error


def onnx_encoder(graph: bytes, weights: Mapping[str, Tensor]) -> Encode:
    # A backbone may have weights that its map does not use, and the runtime refuses those.
    used = {
        n: w.numpy() for n, w in weights.items() if w.is_floating_point() and n.encode() in graph
    }
    session = onnx_session(graph, used)
    name = session.get_inputs()[0].name

    def encode(squares: Tensor) -> tuple[Tensor, Tensor]:
        each = [session.run(None, {name: square[None].numpy()}) for square in squares]
        maps, summaries = map(np.concatenate, zip(*each, strict=True))
        return torch.from_numpy(maps), torch.from_numpy(summaries)

    return encode


def encode_views(encode: Encode, squares: Tensor, both_ways: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The squares' maps and summaries, then the maps that findings are read from.

    With `both_ways`, each of those is the mean of a map and that of its mirror image, which is more
    accurate and moves less with the crop. A model without crops was calibrated on one view.
    """
    if not both_ways:
        maps, summaries = encode(squares)
        return maps, summaries, maps
    maps, summaries = encode(torch.cat([squares, squares.flip(3)]))
    own, mirrored = maps.chunk(2)
    return own, summaries[: len(own)], (own + mirrored.flip(3)) / 2


def torch_encoder(encoder: nn.Module, device: torch.device) -> Encode:
    encoder.to(device).to(memory_format=torch.channels_last)

    def encode(squares: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda", torch.float16, enabled=device.type == "cuda"):
            maps, summaries = encoder(squares.to(device))
            return maps.float().cpu(), summaries.float().cpu()

    return encode
