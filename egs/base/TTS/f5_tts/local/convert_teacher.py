"""Give the weights of Kokoro's ONNX graph the names that they have in its PyTorch modules."""

import json
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file

from tts_core.recipe import parse_flags

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"


@dataclass(frozen=True)
class Flags:
    """Download Kokoro-82M, and write model.safetensors, voices.safetensors and vocabulary.json."""

    voices: Path
    """The archive of the npm package kokoro-js."""
    output_dir: Path


def named_weights(path: str) -> Iterator[tuple[str, np.ndarray]]:
    try:
        import onnx
    except ModuleNotFoundError:
        raise SystemExit("error: onnx is not installed: run pip install 'tts-core[teacher]'") from None
    graph = onnx.load(path).graph
    arrays = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for name, array in arrays.items():
        if name.startswith(("encoder.", "decoder.")) and ".stft." not in name:
            yield name.partition(".")[2], array
    # The exporter folded weight norms and transposes, and the results lost their names. Their biases did not.
    reader = {name: node for node in graph.node for name in node.input}
    for node in graph.node:
        if node.op_type == "LSTM":
            yield from _lstm_weights(_module_of(node), *(arrays[name] for name in node.input[1:4]))
        elif node.op_type in ("Conv", "ConvTranspose") and ".stft." not in node.input[1]:
            module = _owner(node.input[2]) if len(node.input) > 2 else _module_of(node)
            yield f"{module}.weight", arrays[node.input[1]]
        elif node.op_type == "MatMul" and node.input[1] in arrays:
            (bias,) = (name for name in reader[node.output[0]].input if name in arrays)
            yield f"{_owner(bias)}.weight", arrays[node.input[1]].T


def _owner(bias: str) -> str:
    return bias.partition(".")[2].removesuffix(".bias")


def _module_of(node: Any) -> str:
    path = ".".join(node.name.split("/")[2:-1])
    return f"predictor.{path}" if re.match(r"shared|F0\.|N\.", path) else path


def _lstm_weights(
    module: str, inputs: np.ndarray, hidden: np.ndarray, biases: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """ONNX orders the gates as input, output, forget and cell, and PyTorch as input, forget, cell and output."""
    arrays = [inputs, hidden, *np.split(biases, 2, axis=1)]
    for name, array in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), arrays, strict=True):
        for suffix, direction in zip(("", "_reverse"), array, strict=True):
            gates = np.split(direction, 4)
            yield f"{module}.{name}_l0{suffix}", np.concatenate([gates[index] for index in (0, 2, 3, 1)])


def read_voices(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".bin") and (file := archive.extractfile(member)):
                yield Path(member.name).stem, np.frombuffer(file.read(), "<f4").reshape(-1, 256)


def convert(flags: Flags) -> None:
    tokenizer = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_text("utf-8"))
    (flags.output_dir / "vocabulary.json").write_text(json.dumps(tokenizer["model"]["vocab"]))
    save_file(dict(read_voices(flags.voices)), flags.output_dir / "voices.safetensors")
    weights = named_weights(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    partial = flags.output_dir / "model.partial"
    save_file({name: np.ascontiguousarray(array) for name, array in weights}, partial)
    partial.replace(flags.output_dir / "model.safetensors")


if __name__ == "__main__":
    convert(parse_flags(Flags))
