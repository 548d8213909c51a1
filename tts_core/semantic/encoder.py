"""Extracting hidden states from any speech encoder in transformers format."""

import json
import math
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.base.errors import UserError, first_line, require
from tts_core.runtime.devices import exact_float32
from tts_core.runtime.transformers_models import load_model, load_part, model_folder, quiet

_SHORTEST_S = 0.05  # shorter audio is padded, to fill the encoder's first window
_CONFIG, _PREPROCESSOR = "encoder/config.json", "encoder/preprocessor_config.json"


class SpeechEncoder(nn.Module):
    def __init__(self, model: Any, extractor: Any, layer: int | None, pad_to_window: bool = True) -> None:
        """`layer` selects the hidden state: 0 is the first Transformer layer's input, and None is the mean of all.

        Without `pad_to_window`, Whisper reads the audio at its own length rather than padded to 30 s.
        """
        super().__init__()
        self.skips_padding = not pad_to_window and model.config.model_type == "whisper"
        self.network = model.get_encoder() if model.config.is_encoder_decoder else model
        self._config, self._extractor, self._layer = model.config, extractor, layer
        self.sample_rate: int = extractor.sampling_rate
        self.eval()

    @classmethod
    def pretrained(cls, name: str, layer: int | None, pad_to_window: bool = True) -> "SpeechEncoder":
        """Loads a pretrained encoder, without the later layers that `layer` does not depend on."""
        folder = model_folder(name)
        config, extractor = load_part("AutoConfig", folder), load_part("AutoFeatureExtractor", folder)
        if not hasattr(extractor, "sampling_rate"):
            raise UserError(f"{name} is not a speech encoder")
        if layer is not None:
            if not 0 <= layer <= config.num_hidden_layers:
                raise UserError(f"--layer {layer}: {name} has layers 0 to {config.num_hidden_layers}")
            # Keep one extra layer, since many encoders apply a final norm to their last hidden state.
            config.num_hidden_layers = min(config.num_hidden_layers, layer + 1)
        if hasattr(config, "decoder_layers"):
            config.decoder_layers = 0
        model = load_model("AutoModel", folder, "cpu", config=config)
        # Unused, but random if the file lacks it, which would make two k-means bundles differ.
        if hasattr(model, "masked_spec_embed"):
            nn.init.zeros_(model.masked_spec_embed)
        return cls(model, extractor, layer, pad_to_window)

    @classmethod
    def from_files(
        cls, files: dict[str, bytes], layer: int | None, pad_to_window: bool, source: str
    ) -> "SpeechEncoder":
        """Builds the encoder from its stored config files, with random weights."""
        transformers = require("transformers", "llm")
        try:
            config, settings = json.loads(files[_CONFIG]), json.loads(files[_PREPROCESSOR])
            kind = getattr(transformers, settings["feature_extractor_type"])
            if not issubclass(kind, transformers.SequenceFeatureExtractor):
                raise ValueError(f"{kind.__name__} is no feature extractor")
            with quiet():
                config = transformers.AutoConfig.for_model(**config)
                model = transformers.AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
                return cls(model, kind.from_dict(settings), layer, pad_to_window)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"cannot build the encoder of {source}: {first_line(error)}") from error

    def files(self) -> dict[str, bytes]:
        return {
            _CONFIG: self._config.to_json_string().encode(),
            _PREPROCESSOR: self._extractor.to_json_string().encode(),
        }

    def frame_rate_hz(self) -> float:
        """Measures the frame rate, from the number of frames that two more seconds of audio add."""
        short, long = (len(self(torch.zeros(seconds * self.sample_rate))) for seconds in (1, 3))
        return (long - short) / 2

    @torch.no_grad()
    @exact_float32()
    def forward(self, audio: Tensor) -> Tensor:
        """Encodes a waveform [samples] on the CPU into features [frames, width].

        There is no batching, because padding changes the output of most of these encoders.
        """
        audio = F.pad(audio, (0, max(0, int(_SHORTEST_S * self.sample_rate) - len(audio))))
        states = self._unpadded_whisper_states(audio) if self.skips_padding else self._states(audio)
        features = (torch.stack(states).mean(dim=0) if self._layer is None else states[self._layer])[0]
        if not features.isfinite().all():
            raise UserError("the speech encoder gave NaN or infinite values: check its weights")
        return features

    def _states(self, audio: Tensor) -> list[Tensor]:
        inputs = self._extractor(audio.numpy(), sampling_rate=self.sample_rate, return_tensors="pt")
        states = self.network(**inputs.to(self.network.device), output_hidden_states=True).hidden_states
        if window := getattr(self._extractor, "n_samples", None):  # Whisper pads to its window
            return [state[:, : math.ceil(state.shape[1] * len(audio) / window)] for state in states]
        return list(states)

    def _unpadded_whisper_states(self, audio: Tensor) -> list[Tensor]:
        """Runs the layers one by one, since transformers' own forward pass refuses anything but 30 s."""
        inputs = self._extractor(audio.numpy(), sampling_rate=self.sample_rate, padding="longest", return_tensors="pt")
        network = self.network
        x = F.gelu(network.conv2(F.gelu(network.conv1(inputs.input_features.to(network.device))))).mT
        states = [x + network.embed_positions.weight[: x.shape[1]]]
        for layer in network.layers[: self._layer]:
            states.append(layer(states[-1], attention_mask=None))
        if len(states) > len(network.layers):
            states[-1] = network.layer_norm(states[-1])
        return states


def parse_layer(flag: str) -> int | None:
    if flag.lower() != "avg" and not flag.isdecimal():
        raise UserError(f"--layer must be a number or avg, not {flag}")
    return int(flag) if flag.isdecimal() else None


def describe_layer(name: str, layer: int | None, pad_to_window: bool) -> str:
    return f"{Path(name).name}, layer {'avg' if layer is None else layer}{'' if pad_to_window else ', unpadded'}"
