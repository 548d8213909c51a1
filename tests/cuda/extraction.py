"""The commands that prepare data or code audio, with a given --device and with --device cpu."""

import json

import numpy as np
import torch

from tests.cuda.comparing import difference, flat
from tests.cuda.inputs import NUM_CODES
from tests.tones import command
from tts_core.audio.config import MELS
from tts_core.audio.io import read_audio
from tts_core.data.features import cut_mel
from tts_core.data.manifests import manifest_path, read_cuts
from tts_core.data.speech_batch import alignment
from tts_core.data.teacher import load_teacher
from tts_core.semantic.cuts import cut_tokens, tokenizer_of

FLOAT_TOLERANCE = 1e-2
"""Convolutions may use TF32."""
CODE_TOLERANCE = 0.05
"""A vector near the boundary between two codes may fall on its other side."""
FITTED_TOLERANCE = 0.3
"""For what comes out of many rounds of fitting, each of which can magnify a difference."""


def _of_cuts(folder, read):
    return flat(map(read, read_cuts(manifest_path(folder, "train"))))


def _align(inputs, folder, device):
    sources = ("--manifest-dir", inputs.tones / "fbank", "--tokens", inputs.tones / "lang/tokens.txt")
    command("align", *sources, "--output-dir", folder, "--max-steps", 4, "--device", device)
    return {"durations": (_of_cuts(folder, lambda cut: torch.tensor(alignment(cut)[1])), FITTED_TOLERANCE)}


def _tokens(tokenizer, inputs, folder, device):
    folders = ("--manifest-dir", inputs.tones / "cuts", "--output-dir", folder)
    command("semantic-tokens", *folders, "--semantic-tokenizer", tokenizer, "--device", device)
    return _of_cuts(folder, lambda cut: cut_tokens(cut, tokenizer_of(cut)[0]))


def _tokens_by(tokenizer_of_inputs):
    return lambda inputs, *args: {"tokens": (_tokens(tokenizer_of_inputs(inputs), inputs, *args), CODE_TOLERANCE)}


def _kmeans_tokenizer(inputs, folder, device):
    """Compared by the tokens that the result gives."""
    fit = ("--encoder", inputs.semantic / "hubert", "--layer", 1, "--num-codes", NUM_CODES, "--device", device)
    command("kmeans-tokenizer", "--manifest-dir", inputs.tones / "cuts", "--output-dir", folder / "kmeans", *fit)
    tokens = _tokens(folder / "kmeans", inputs, folder / "tokens", "cpu")
    # The clusters may come in another order, so this counts how often a token repeats the one before.
    return {"repeats": ((tokens[1:] == tokens[:-1]).long(), FITTED_TOLERANCE)}


def _teacher_features(inputs, folder, device):
    folders = ("--manifest-dir", inputs.codec_corpus / "cuts", "--output-dir", folder)
    command("teacher-features", *folders, "--teacher", inputs.semantic / "hubert", "--device", device)
    return {"features": (_of_cuts(folder, load_teacher), FLOAT_TOLERANCE)}


def _teacher_forced_mels(inputs, folder, device):
    folders = ("--manifest-dir", inputs.tones / "fbank", "--output-dir", folder)
    command("teacher-forced-mels", "--model", inputs.bundle("tacotron"), *folders, "--device", device)
    return {"mels": (_of_cuts(folder, lambda cut: cut_mel(cut, MELS["vocos"])), FLOAT_TOLERANCE)}


def _encode_and_decode(inputs, folder, device):
    model = ("--model", inputs.bundle("codec"), "--device", device)
    command("encode", inputs.recording, *model, "--output", folder / "codes.npz", "--features", True)
    command("decode", folder / "codes.npz", *model, "--output", folder / "decoded.wav")
    return {
        "codes": (torch.from_numpy(np.load(folder / "codes.npz")["codes"]), CODE_TOLERANCE),
        "waveform": (read_audio(folder / "decoded.wav", 16000), FLOAT_TOLERANCE),
    }


def _score_codes(inputs, folder, device):
    sources = ("--model", inputs.bundle("codec"), "--manifest-dir", inputs.codec_corpus / "teacher")
    command("score-codes", *sources, "--output", folder / "figures.json", "--device", device)
    figures = json.loads((folder / "figures.json").read_text())
    return {"figures": (torch.tensor([*figures["codebook_usage"], figures["cosine"]]), FITTED_TOLERANCE)}


TOKENIZERS = {
    "kmeans": lambda inputs: inputs.semantic / "kmeans",
    "s3": lambda inputs: inputs.s3_tokenizer,
    "codec": lambda inputs: inputs.bundle("codec"),
}
COMMANDS = {
    "align": _align,
    "kmeans-tokenizer": _kmeans_tokenizer,
    **{f"semantic-tokens-{name}": _tokens_by(tokenizer) for name, tokenizer in TOKENIZERS.items()},
    "teacher-features": _teacher_features,
    "teacher-forced-mels": _teacher_forced_mels,
    "encode-decode": _encode_and_decode,
    "score-codes": _score_codes,
}
"""Each runs in a folder, and gives its results by name, with their tolerances."""


def extracted(name, inputs, folder, device):
    actual = COMMANDS[name](inputs, folder / "device", str(device))
    expected = COMMANDS[name](inputs, folder / "cpu", "cpu")
    return [difference(part, actual[part][0], *expected[part]) for part in expected]
