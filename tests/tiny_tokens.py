"""Tiny random semantic tokenizers and flow models, in their real layouts."""

import re

import onnx
import s3tokenizer
import torch
import transformers

from tests import tones
from tests.models.tiny import architecture, upstream_f5

V2 = "speech_tokenizer_v2_25hz"
_ONNX_INPUTS = {
    "encoder.conv1.weight": "onnx::Conv_2216",
    "encoder.conv1.bias": "onnx::Conv_2217",
    "encoder.conv2.weight": "onnx::Conv_2218",
    "encoder.conv2.bias": "onnx::Conv_2219",
    "quantizer._codebook.project_down.weight": "onnx::MatMul_2536",
    "quantizer._codebook.project_down.bias": "quantizer.project_in.bias",
}


@torch.no_grad()
def s3(name=V2):
    """The package's own model, with tokens that follow the sound."""
    torch.manual_seed(0)
    module = s3tokenizer.model_v2 if name == V2 else s3tokenizer.model
    kind = module.S3TokenizerV2 if name == V2 else module.S3Tokenizer
    model = kind(name, module.ModelConfig(n_audio_state=64, n_audio_head=1, n_audio_layer=1))
    model.encoder.conv2.weight.mul_(20)
    if name != V2:
        model.quantizer.codebook.copy_(torch.nn.functional.normalize(torch.randn(4096, 64)))
    return model.eval()


def save_onnx(model, path):
    """A v2 model's weights, named and transposed as in CosyVoice 2's file. The graph computes nothing."""
    nodes, tensors = [], []
    for number, (key, weight) in enumerate(model.state_dict().items()):
        name = _ONNX_INPUTS.get(key, f"onnx::{number}")
        layer = "/" + re.sub(r"\.(?=\D)", "/", key.removeprefix("encoder.").rsplit(".", 1)[0])
        operation = "Add" if key.endswith("bias") else {1: "Mul", 2: "MatMul", 3: "Conv"}[weight.ndim]
        nodes.append(onnx.helper.make_node(operation, ["x", name], ["y"], f"{layer}/{operation}"))
        tensors.append(onnx.numpy_helper.from_array((weight.T if weight.ndim == 2 else weight).numpy(), name))
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, "s3", [], [], tensors)), path)
    return path


def save_hubert(folder, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    model = transformers.HubertModel(transformers.HubertConfig(**sizes, conv_dim=[8] * 7, **settings)).eval()
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    return model


def save_whisper(folder):
    torch.manual_seed(0)
    sizes = {
        f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")
    }
    model = transformers.WhisperModel(transformers.WhisperConfig(d_model=8, init_std=0.3, **sizes)).eval()
    model.save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return model


def prepare(data, folder):
    """From the cuts and mels in `data`: `folder`/kmeans with 16 codes at 25 Hz, and the cuts `folder`/tokens."""
    save_hubert(folder / "hubert")
    fit = ("--encoder", folder / "hubert", "--layer", 1, "--num-codes", 16, "--audio-minutes", 0.3, "--device", "cpu")
    tones.command("kmeans-tokenizer", "--manifest-dir", data / "cuts", "--output-dir", folder / "kmeans", *fit)
    folders = ("--manifest-dir", data / "fbank", "--output-dir", folder / "tokens")
    tones.command("semantic-tokens", *folders, "--semantic-tokenizer", folder / "kmeans", "--device", "cpu")
    return folder


def train_flow(manifest_dir, exp_dir, *args):
    return tones.train_f5(manifest_dir, exp_dir, "--use-cosyvoice-semantic-token", True, *args)


def save_icefall_flow(path):
    """As icefall's averaging script writes it, with no flags. Returns the model, which is F5-TTS's own."""
    model = upstream_f5(architecture(vocab_size=6561, variant="v0"))
    torch.save({"model": model.state_dict()}, path)
    return model
