"""Build an ONNX graph from array expressions."""

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

OPSET = 17  # old enough for the runtimes of embedded boards

type Operand = Tensor | ArrayLike


class Graph:
    """Collects nodes. Its inputs and outputs are float32 of shape (1, size)."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[bytes, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def add_input(self, name: str, size: int) -> Tensor:
        """Declare an input."""
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, size)))
        return Tensor(self, name)

    def add_output(self, name: str, size: int, value: Tensor) -> None:
        """Declare an output."""
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, size)))

    def add_constant(self, value: ArrayLike, dtype: type = np.float32) -> Tensor:
        """Return a constant. Equal constants share their storage."""
        constant = numpy_helper.from_array(np.asarray(value, dtype))
        key = constant.SerializeToString()
        constant.name = f"constant_{len(self._constants)}"
        return Tensor(self, self._constants.setdefault(key, constant).name)

    def add_node(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        """Apply an ONNX operator. An operand that is not a `Tensor` is a float32 constant."""
        names = [(x if isinstance(x, Tensor) else self.add_constant(x)).name for x in operands]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return Tensor(self, output)

    def create_model(self, metadata: Mapping[str, Any]) -> onnx.ModelProto:
        """Return the validated model, with each value of `metadata` encoded as JSON."""
        constants = list(self._constants.values())
        model = helper.make_model_gen_version(
            helper.make_graph(self._nodes, "policy", self._inputs, self._outputs, constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="gibbs-crawler",
            producer_version=version("gibbs-crawler"),
        )
        helper.set_model_props(
            model, {key: json.dumps(np.asarray(value).tolist()) for key, value in metadata.items()}
        )
        onnx.checker.check_model(model, full_check=True)
        return model


class Tensor:
    """A value in a `Graph`. Operators broadcast as in NumPy, with the tensor on the left."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> Tensor:
        """Apply an ONNX operator, with this tensor as its first operand."""
        return self.graph.add_node(operator, self, *operands, **attributes)

    def __add__(self, other: Operand) -> Tensor:
        return self.apply("Add", other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.apply("Sub", other)

    def __mul__(self, other: Operand) -> Tensor:
        return self.apply("Mul", other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.apply("Div", other)

    def __matmul__(self, other: Operand) -> Tensor:
        return self.apply("MatMul", other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.apply("Greater", other)

    def select(self, if_true: Operand, if_false: Operand) -> Tensor:
        """Use this boolean tensor as the condition of `np.where`."""
        return self.apply("Where", if_true, if_false)

    def clip(self, low: Operand, high: Operand) -> Tensor:
        """Clip to bounds that may differ between entries."""
        return self.apply("Max", low).apply("Min", high)

    def take(self, indices: Operand, axis: int = 1) -> Tensor:
        """Return the entries at `indices` along `axis`."""
        if not isinstance(indices, Tensor):
            indices = self.graph.add_constant(indices, np.int64)
        return self.apply("Gather", indices, axis=axis)

    def reshape(self, *shape: int) -> Tensor:
        """Return the same entries in another shape."""
        return self.apply("Reshape", self.graph.add_constant(shape, np.int64))

    def to_float(self) -> Tensor:
        """Cast to float32."""
        return self.apply("Cast", to=TensorProto.FLOAT)

    def to_index(self) -> Tensor:
        """Cast to int64."""
        return self.apply("Cast", to=TensorProto.INT64)


def concatenate(tensors: Sequence[Tensor], axis: int = 1) -> Tensor:
    """Join tensors along `axis`."""
    return tensors[0].apply("Concat", *tensors[1:], axis=axis)
