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
    """Everything that a Tacotron model stores besides its weights."""

    arch: TacotronArchitecture
    mel: MelConfig
    tokenizer: Tokenizer
    speakers: tuple[str, ...]
    """The speakers' names, in the order of their embeddings. One extra embedding, the last, is for all other
    speakers."""
    chunk_bytes: int
    """The length of the longest training texts, in UTF-8 bytes. Longer texts are synthesized in chunks."""
    vocoder: str

    def voice_of(self, speaker: str | None) -> int:
        return self.speakers.index(speaker) if speaker in self.speakers else len(self.speakers)

    def blueprint(self) -> Blueprint:
        base = text_blueprint("tacotron", self.arch, self.mel, self.tokenizer)
        base.config["architecture"]["speakers"] = list(self.speakers)  # resuming checks this section for changes
        base.config.update(chunk_bytes=self.chunk_bytes, vocoder=self.vocoder)
        return base

    @classmethod
    def of(cls, bundle: Bundle) -> "TacotronSpec":
        config = bundle.blueprint.config
        with reading(bundle, "tacotron"):
            sizes = dict(config["architecture"])
            speakers = tuple(sizes.pop("speakers"))
            arch = TacotronArchitecture(**sizes)
            mel, tokenizer = MelConfig(**config["mel"]), stored_tokenizer(bundle, arch.vocab_size)
            spec = cls(arch, mel, tokenizer, speakers, config["chunk_bytes"], config["vocoder"])
        if arch.num_voices != len(speakers) + 1:
            raise UserError(
                f"{bundle.source} names {len(speakers)} speakers, not {arch.num_voices - 1}: export it again"
            )
        return spec


def load_tacotron(bundle: Bundle) -> tuple[Tacotron, TacotronSpec]:
    """Builds a bundle's Tacotron in eval mode, and returns it with its spec."""
    spec = TacotronSpec.of(bundle)
    return build_with_weights(bundle.weights, lambda: Tacotron(spec.arch), "Tacotron", bundle.source).eval(), spec
