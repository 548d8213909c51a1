"""Tracing the modules, and joining them into one graph that loops over the chunks of its input."""

import io
import warnings
from collections.abc import Mapping
from importlib.metadata import version

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from tts_core.onnx_export.operators import OnnxOperators
from tts_core.onnx_export.speaker import Speaker
from tts_core.onnx_export.symbols import Symbols

_OPSET, _IR_VERSION = 17, 8  # those of onnxruntime 1.13, since devices often have old runtimes


def voice_graph(symbols: Symbols, speaker: Speaker) -> onnx.ModelProto:
    """Returns a model with the inputs and the output of Piper's voices."""
    ids, scales = symbols.example(9), torch.ones(3)
    lengths = torch.tensor([ids.shape[1]])
    reading = traced(symbols, {"input": ids, "input_lengths": lengths}, ["tokens"], "reading/")
    sid = {"sid": torch.tensor([0])} if speaker.num_voices > 1 else {}
    inputs = {"unspoken": symbols(ids, lengths), "scales": scales, **sid}
    body = traced(speaker, inputs, ["goes_on", "rest", "chunk"], "speaking/")

    # A loop's body takes a counter, a condition and its state, which here is the tokens left and the chunks so far.
    # It finds the scales and the speaker's id in the outer graph.
    body.node.append(helper.make_node("SequenceInsert", ["earlier", "chunk"], ["so_far"]))
    body.ClearField("input")
    body.ClearField("output")
    counter, condition = _value("counter", TensorProto.INT64), _value("condition", TensorProto.BOOL)
    body.input.extend([counter, condition, _value("unspoken", TensorProto.INT64, None), _chunks("earlier")])
    body.output.extend([_value("goes_on", TensorProto.BOOL, 1), _value("rest", TensorProto.INT64, None)])
    body.output.append(_chunks("so_far"))
    nodes = [
        *reading.node,
        helper.make_node("SequenceEmpty", [], ["no_chunks"]),
        helper.make_node("Loop", ["", "true", "tokens", "no_chunks"], ["no_tokens", "chunks"], body=body),
        helper.make_node("ConcatFromSequence", ["chunks"], ["samples"], axis=0),
        helper.make_node("Unsqueeze", ["samples", "outer_axes"], ["output"]),
    ]
    constants = [
        helper.make_tensor("true", TensorProto.BOOL, [], [True]),
        helper.make_tensor("outer_axes", TensorProto.INT64, [2], [0, 1]),
    ]
    graph = helper.make_graph(
        nodes,
        "voice",
        [
            _value("input", TensorProto.INT64, 1, "symbols"),
            _value("input_lengths", TensorProto.INT64, 1),
            _value("scales", TensorProto.FLOAT, 3),
            *(_value(name, TensorProto.INT64, 1) for name in sid),
        ],
        [_value("output", TensorProto.FLOAT, 1, 1, "samples")],
        [*reading.initializer, *constants],
    )
    return helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="tts-core",
        producer_version=version("tts-core"),
    )


class _WithOnnxOperators(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *args: Tensor) -> Tensor:
        with OnnxOperators():
            return self.module(*args)


def traced(module: nn.Module, inputs: Mapping[str, Tensor], outputs: list[str], prefix: str) -> onnx.GraphProto:
    """Returns the module's graph, in which all names but those of the inputs and outputs start with `prefix`.

    This uses TorchScript's tracer, which lets sizes depend on values, as the number of frames does on the durations.
    """
    file = io.BytesIO()
    # The tracer warns of each size that becomes a constant, such as the batch's. The export's check finds a wrong one.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _WithOnnxOperators(module).eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {each.ndim - 1: name} for name, each in list(inputs.items())[:1]},
            opset_version=_OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue()).graph
    _store_constants_once(graph)
    kept = {"", *inputs, *outputs}
    for node in graph.node:
        node.name = prefix + node.name
        for names in (node.input, node.output):
            names[:] = [name if name in kept else prefix + name for name in names]
    for constant in graph.initializer:
        constant.name = prefix + constant.name
    graph.ClearField("value_info")
    return graph


def _store_constants_once(graph: onnx.GraphProto) -> None:
    """Turns the constants into initializers. The exporter repeats a tensor for each use, such as in each iteration."""
    first_names: dict[bytes, str] = {}
    renamed: dict[str, str] = {}
    others = []
    for node in graph.node:
        if node.op_type != "Constant":
            node.input[:] = [renamed.get(name, name) for name in node.input]
            others.append(node)
            continue
        name, tensor = node.output[0], node.attribute[0].t
        renamed[name] = first_names.setdefault(tensor.SerializeToString(), name)
        if renamed[name] == name:
            tensor.name = name
            graph.initializer.append(tensor)
    graph.ClearField("node")
    graph.node.extend(others)


def _value(name: str, kind: int, *shape: int | str | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, shape)


def _chunks(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, [None])
