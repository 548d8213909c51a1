"""Kokoro-82M in batches. Its instance norms would hear padding, so each batch holds utterances of one length."""

import json
import math
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from quick_block import QuickBlock
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

_STYLE_DIM = 128
_LENGTHS = np.r_[24:160:8, 160:512:16, 512:4096:32]  # in frames of 25 ms. Fewer lengths make fuller batches
_FRAMES_A_TEXT = 64  # a batch of texts is this much smaller than a batch of frames


@dataclass(frozen=True)
class Utterance:
    phonemes: str
    voices: dict[str, float]
    """The stock voices to blend, and their weights."""
    speed: float = 1.0
    pitch: float = 1.0


class Teacher(nn.Module):
    def __init__(self, folder: Path, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.vocabulary = json.loads((folder / "vocabulary.json").read_text())
        self.styles = load_file(folder / "voices.safetensors")
        with warnings.catch_warnings(action="ignore"):  # of the deprecated weight norm
            self._build(*_kokoro_modules(folder))
        for module in self.modules():
            if hasattr(module, "weight_g"):
                nn.utils.remove_weight_norm(module)
            if isinstance(norm := getattr(module, "norm", None), nn.InstanceNorm1d):
                module.norm = nn.InstanceNorm1d(norm.num_features)  # the affine part was never trained
        self.load_state_dict(load_file(folder / "model.safetensors"))
        self.eval().requires_grad_(False)
        for blocks in (self.decoder.generator.resblocks, self.decoder.generator.noise_res):
            for index, block in enumerate(blocks):
                blocks[index] = QuickBlock(block)
        self.to(device)

    def _build(self, modules: Any, istftnet: Any) -> None:
        from transformers import AlbertConfig

        albert = AlbertConfig(vocab_size=178, hidden_size=768, num_attention_heads=12, intermediate_size=2048)
        self.bert = modules.CustomAlbert(albert, add_pooling_layer=False)
        self.bert_encoder = nn.Linear(768, 512)
        self.predictor = modules.ProsodyPredictor(style_dim=_STYLE_DIM, d_hid=512, nlayers=3)
        self.text_encoder = modules.TextEncoder(channels=512, kernel_size=5, depth=3, n_symbols=178)
        self.decoder = istftnet.Decoder(
            dim_in=512,
            style_dim=_STYLE_DIM,
            dim_out=80,
            resblock_kernel_sizes=[3, 7, 11],
            resblock_dilation_sizes=[[1, 3, 5]] * 3,
            upsample_rates=[10, 6],
            upsample_kernel_sizes=[20, 12],
            upsample_initial_channel=512,
            gen_istft_n_fft=20,
            gen_istft_hop_size=5,
        )

    @torch.no_grad()
    def speak(self, utterances: Sequence[Utterance], batch_frames: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yields the index and the 24 kHz audio of each utterance, the longest first."""
        encoded: dict[int, Tensor] = {}
        durations: dict[int, np.ndarray] = {}
        by_frames = defaultdict(list)
        order = sorted(range(len(utterances)), key=lambda index: -len(utterances[index].phonemes))
        for batch in _batches(order, batch_frames // _FRAMES_A_TEXT):
            for index, (states, frames) in zip(batch, self.encode([utterances[i] for i in batch]), strict=True):
                encoded[index], durations[index] = states, whole_frames(frames)
                by_frames[int(durations[index].sum())].append(index)
        for num_frames, group in sorted(by_frames.items(), reverse=True):
            batches = _batches(group, batch_frames // num_frames)
            for batch in batches:
                full = batch + batch[: len(batches[0]) - len(batch)]  # cuDNN takes time to plan for each new shape
                audio = self.decode([utterances[i] for i in full], [(encoded[i], durations[i]) for i in full])
                yield from zip(batch, audio, strict=False)

    def encode(self, utterances: list[Utterance]) -> list[tuple[Tensor, np.ndarray]]:
        """Returns each utterance's states [tokens, 640 for prosody + 512 for sound], and its unrounded durations."""
        rows = [torch.tensor([0, *(self.vocabulary[symbol] for symbol in each.phonemes), 0]) for each in utterances]
        tokens, lengths = pad_sequence(rows, batch_first=True).to(self.device), torch.tensor(list(map(len, rows)))
        is_padding = (torch.arange(tokens.shape[1]) >= lengths[:, None]).to(self.device)
        context = self.bert_encoder(self.bert(tokens, attention_mask=(~is_padding).long())).mT
        prosody = self.predictor.text_encoder(context, self._styles(utterances)[1], lengths, is_padding)
        timing, _ = self.predictor.lstm(pack_padded_sequence(prosody, lengths, batch_first=True, enforce_sorted=False))
        frames = self.predictor.duration_proj(pad_packed_sequence(timing, batch_first=True)[0]).sigmoid().sum(dim=-1)
        speeds = torch.tensor([each.speed for each in utterances])
        frames = (frames.cpu() / speeds[:, None]).numpy()
        states = torch.cat([prosody, self.text_encoder(tokens, lengths, is_padding).mT], dim=-1)
        return [(states[row, :length], frames[row, :length]) for row, length in enumerate(lengths.tolist())]

    def decode(self, utterances: list[Utterance], encoded: list[tuple[Tensor, np.ndarray]]) -> np.ndarray:
        """Returns the audio [batch, samples] of utterances that have the same number of frames."""
        tokens, repeats = torch.cat([each for each, _ in encoded]), np.concatenate([each for _, each in encoded])
        token_of_frame = torch.from_numpy(np.arange(len(tokens)).repeat(repeats).reshape(len(encoded), -1))
        prosody, sound = tokens[token_of_frame.to(self.device)].mT.split([512 + _STYLE_DIM, 512], dim=1)
        timbre, manner = self._styles(utterances)
        pitch_hz, energy = self.predictor.F0Ntrain(prosody.mT.contiguous().mT, manner)
        pitch_hz = pitch_hz * torch.tensor([each.pitch for each in utterances], device=self.device)[:, None]
        return self.decoder(sound.contiguous(), pitch_hz, energy, timbre)[:, 0].cpu().numpy()

    def _styles(self, utterances: list[Utterance]) -> tuple[Tensor, Tensor]:
        """Returns the styles [batch, 128] of the decoder and of the predictor. A voice has one for each text length."""
        styles = [
            torch.stack([w * self.styles[name][len(each.phonemes) - 1] for name, w in each.voices.items()]).sum(dim=0)
            for each in utterances
        ]
        timbre, manner = torch.stack(styles).to(self.device).split(_STYLE_DIM, dim=1)
        return timbre.contiguous(), manner.contiguous()


def whole_frames(durations: np.ndarray) -> np.ndarray:
    """Rounds the durations as Kokoro would at a slightly different speed, so that their sum is one of a few lengths.

    Stretching the final silence instead makes Kokoro fill it with sounds.
    """
    lengths = _LENGTHS[np.searchsorted(_LENGTHS, len(durations), side="right") :]
    total = lengths[np.abs(lengths - durations.round().clip(min=1).sum()).argmin()]
    # Each token has one frame, and gains another at each of these speeds.
    speeds = durations[:, None] / np.arange(1.5, 2 * durations.max() + 24)
    gained = np.argpartition(-speeds, total - len(durations), axis=None)[: total - len(durations)]
    return 1 + np.bincount(gained // speeds.shape[1], minlength=len(durations))


def _batches(items: list[int], max_size: int) -> list[list[int]]:
    """Divides the items, in order, into batches whose sizes differ by one at most. The first is the largest."""
    return [batch.tolist() for batch in np.array_split(items, math.ceil(len(items) / max(1, max_size)))]


def _kokoro_modules(folder: Path) -> tuple[ModuleType, ModuleType]:
    """Imports the network from the wheel, without the package's __init__, which needs its text front end."""
    package = sys.modules["kokoro"] = ModuleType("kokoro")
    package.__path__ = [str(folder / "kokoro-0.9.4-py3-none-any.whl" / "kokoro")]
    return import_module("kokoro.modules"), import_module("kokoro.istftnet")
