"""Tacotron, to and from bundles."""

from dataclasses import dataclass

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import reading, stored_tokenizer, text_blueprint
from tts_core.checkpoint.weights import build_with_weights
from tts_core.models.tacotron.architecture import TacotronArchitecture
from tts_core.models.tacotron.model import Tacotron
from tts_core.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class TacotronSpec:
    """All of a Tacotron but its weights."""

    arch: TacotronArchitecture
    mel: MelConfig
    tokenizer: Tokenizer
    speakers: tuple[str, ...]
    """Their voices are numbered in this order. One more voice, the last, is that of everybody else."""
    chunk_bytes: int
    """The length of the longest texts that it has learned from. Longer ones are spoken in pieces."""
    vocoder: str

    def voice_of(self, speaker: str | None) -> int:
        return self.speakers.index(speaker) if speaker in self.speakers else len(self.speakers)

    def blueprint(self) -> Blueprint:
        base = text_blueprint("tacotron", self.arch, self.mel, self.tokenizer)
        base.config["architecture"]["speakers"] = list(self.speakers)  # where resuming compares them
        base.config.update(chunk_bytes=self.chunk_bytes, vocoder=self.vocoder)
        return base


def load_tacotron(bundle: Bundle) -> tuple[Tacotron, TacotronSpec]:
    """For inference."""
    config = bundle.blueprint.config
    with reading(bundle, "tacotron"):
        sizes = dict(config["architecture"])
        speakers = tuple(sizes.pop("speakers"))
        arch = TacotronArchitecture(**sizes)
        mel, tokenizer = MelConfig(**config["mel"]), stored_tokenizer(bundle, arch.vocab_size)
        spec = TacotronSpec(arch, mel, tokenizer, speakers, config["chunk_bytes"], config["vocoder"])
    if arch.num_voices != len(speakers) + 1:
        raise UserError(f"{bundle.source} names {len(speakers)} speakers, not {arch.num_voices - 1}: export it again")
    return build_with_weights(bundle.weights, lambda: Tacotron(arch), "Tacotron", bundle.source).eval(), spec
