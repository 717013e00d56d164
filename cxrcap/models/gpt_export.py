"""Exports GPT for ONNX Runtime, with a key-value cache and products in 8 bits."""

import warnings
from copy import deepcopy

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxscript.optimizer import remove_unused_nodes
from torch import nn

from .gpt import GELU, Network
from .gpt_runtime import CachedPass, causal_mask, empty_past
from .packing import SCALE
from .runtime import graph_without_weights

_PREFIX = "gpt."  # of the weights' names in `CachedPass`


def _in_8_bits(product: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Each token's row gets its own scale, so its result never depends on the others in a pass.

    Both factors are unsigned, as AVX2 saturates in multiplying unsigned by signed bytes.
    """
    (rows, weights, bias), (out,) = product.input, product.output
    node = helper.make_node
    return [
        node("Abs", [rows], [f"{out}.abs"]),
        node("ReduceMax", [f"{out}.abs", "last_axis"], [f"{out}.max"]),
        node("Max", [f"{out}.max", "tiny"], [f"{out}.range"]),
        node("Div", [f"{out}.range", "levels"], [f"{out}.scale"]),
        node("Div", [rows, f"{out}.scale"], [f"{out}.scaled"]),
        node("QuantizeLinear", [f"{out}.scaled", "one", "zero_point"], [f"{out}.bytes"]),
        node("MatMulInteger", [f"{out}.bytes", weights, *["zero_point"] * 2], [f"{out}.sums"]),
        node("Cast", [f"{out}.sums"], [f"{out}.floats"], to=TensorProto.FLOAT),
        node("Mul", [f"{out}.floats", f"{out}.scale"], [f"{out}.rows"]),
        node("Mul", [f"{out}.rows", weights + SCALE], [f"{out}.columns"]),
        node("Add", [f"{out}.columns", bias], [out]),
    ]


def _quantise(graph: onnx.GraphProto) -> None:
    matrices = {one.name: one for one in graph.initializer if one.name.startswith(_PREFIX)}
    nodes = []
    for node in graph.node:
        if node.op_type != "Gemm":
            nodes.append(deepcopy(node))
            continue
        nodes += _in_8_bits(node)
        (matrix := matrices[node.input[1]]).data_type = TensorProto.UINT8
        scales = np.ones(matrix.dims[1], np.float32)
        graph.initializer.append(numpy_helper.from_array(scales, matrix.name + SCALE))
    constants = {
        "last_axis": np.array([-1]),
        "tiny": np.array(1e-8, np.float32),
        "levels": np.array(127, np.float32),
        "one": np.array(1, np.float32),
        "zero_point": np.array(128, np.uint8),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)


def export_gpt(network: Network) -> bytes:
    """The graph alone. It serves any weights of the same shapes, and any vocabulary."""
    gpt, config = deepcopy(network.transformer).cpu().eval(), network.config
    gpt.set_attn_implementation("eager")
    for block in gpt.h if config.activation_function == GELU else ():
        block.mlp.act = nn.GELU("tanh")  # the same function, as one node in place of eight
    past = [torch.zeros(1, config.n_head, 3, part.shape[-1]) for part in empty_past(config)]
    example = (torch.zeros(1, 2, config.n_embd), torch.tensor([[3, 4]]), causal_mask(3, 5), past)
    any_size = torch.export.Dim.DYNAMIC
    sizes = ({1: any_size}, {1: any_size}, {2: any_size, 3: any_size}, [{2: any_size}] * len(past))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of torch's own use of its internals
        exported = torch.onnx.export(
            CachedPass(gpt).eval(), example, dynamic_shapes=sizes, optimize=False, verbose=False
        )
    assert exported
    model = exported.model_proto
    remove_unused_nodes(model)
    _quantise(model.graph)
    return graph_without_weights(model, "gpt", lambda name: name.startswith(_PREFIX))
