"""GPT's graph multiplies unsigned bytes, which is exact on every CPU.

Signed weights give the same sums several times faster where the CPU has VNNI or AMX. With AVX2
alone, those sums saturate.
"""

from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .runtime import onnx_session

_PROBE_SIZE = 64


@cache
def signed_weights_are_exact() -> bool:
    """Tries the largest product, as no flag says which kernel ONNX Runtime will choose."""
    weights = np.full((_PROBE_SIZE, _PROBE_SIZE), 127, np.int8)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "weights"], ["sums"])],
        "probe",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, weights.shape)],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, weights.shape)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    rows = np.full(weights.shape, 255, np.uint8)
    (sums,) = onnx_session(model.SerializeToString(), {}).run(None, {"rows": rows})
    return bool((sums == 255 * 127 * _PROBE_SIZE).all())


def with_signed_weights(graph: bytes) -> bytes:
    model = onnx.load_from_string(graph)
    products = [node for node in model.graph.node if node.op_type == "MatMulInteger"]
    for product in products:
        del product.input[3]  # the weights' zero point
    names = {product.input[1] for product in products}
    for weights in model.graph.initializer:
        if weights.name in names:
            weights.data_type = TensorProto.INT8
    return bytes(model.SerializeToString())
