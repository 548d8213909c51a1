"""A bundle, ready to speak from Python."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.vocoder_spec import StoredVocoder
from tts_core.checkpoint.vocoders import read_published_vocoder
from tts_core.errors import UserError
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Request, Result
from tts_core.models.f5.ode import SamplingConfig
from tts_core.synthesizers.codec import codec_resynthesizer
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.resynthesis import Resynthesizer

SINGLE_ID = "text"
"""The id, and so the seed, of a request that comes alone."""


def load_synthesizer(name: str | Path, config: SpeakConfig, device: torch.device) -> F5Synthesizer | Resynthesizer:
    if not Path(name).is_file() and (published := read_published_vocoder(name)):
        return Resynthesizer.of_vocoder(published, device)
    bundle = read_bundle(name)
    match bundle.blueprint.config.get("kind"):
        case "f5":
            return F5Synthesizer.load(bundle, config, device)
        case "vocoder":
            return Resynthesizer.of_vocoder(StoredVocoder.of(bundle), device)
        case "speech_tokenizer":
            return codec_resynthesizer(bundle, config.num_layers, device)
        case kind:
            raise UserError(f"{name} holds a model of kind {kind}, which makes no audio")


class Voice:
    """Made by `tts_core.load`."""

    def __init__(self, synthesizer: F5Synthesizer | Resynthesizer) -> None:
        self._synthesizer = synthesizer

    def resynthesize(self, audio: str | Path) -> Result:
        """A recording through a vocoder or a codec."""
        if not isinstance(self._synthesizer, Resynthesizer):
            raise UserError("this model speaks text: use synthesize")
        return synthesize_batch(self._synthesizer, [Request(SINGLE_ID, "", reference_audio=Path(audio))], seed=0)[0]

    def synthesize(
        self,
        text: str,
        *,
        prompt_audio: str | Path | None = None,
        prompt_text: str | None = None,
        duration: float | None = None,
        speed: float = 1.0,
        seed: int = 0,
        default_prompt: bool = True,
        **sampling: Any,
    ) -> Result:
        """As `tts-core synthesize --text`. `sampling` takes num_steps, solver, grid, sway and cfg_strength."""
        if isinstance(self._synthesizer, Resynthesizer):
            raise UserError("this model speaks no text: use resynthesize, or give it to another as its vocoder")
        config = replace(
            self._synthesizer.config, speed=speed, default_prompt=default_prompt, sampling=SamplingConfig(**sampling)
        )
        request = Request(SINGLE_ID, text, None if prompt_audio is None else Path(prompt_audio), prompt_text, duration)
        return synthesize_batch(replace(self._synthesizer, config=config), [request], seed)[0]
