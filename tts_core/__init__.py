"""Train and run text-to-speech models."""

from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.pretrained.shipped import BASE
from tts_core.runtime.threads import LOADING

if TYPE_CHECKING:
    from torch import Tensor

    from tts_core.audio.config import MelName
    from tts_core.models.vocoder import Vocoder
    from tts_core.speaking.voice import Voice
    from tts_core.synthesizers.codec import Codec

__all__ = ["UserError", "load", "load_codec", "load_vocoder", "log_mel"]


def load(
    bundle: str | Path = BASE,
    *,
    vocoder: str | Path | None = None,
    device: str = "auto",
    compile: bool | None = None,
    synthesizer: str | None = None,
) -> "Voice":
    """Loads a model bundle from a folder or a Hugging Face Hub name, or by default the base that ships with tts-core.

    `vocoder` overrides the bundle's default vocoder. `compile` is the flag of that name, on by default for a GPU.
    `synthesizer` is MODULE:CLASS, for a model of your own.
    """
    # Imported here, so that `tts-core --help` does not wait for torch.
    from tts_core.runtime.devices import pick_device
    from tts_core.speaking.pipeline import Pipeline
    from tts_core.speaking.unused import warn_of_unused
    from tts_core.speaking.voice import Voice
    from tts_core.synthesizers.config import SpeakConfig

    config, chosen = SpeakConfig(vocoder=str(vocoder) if vocoder else None, compile=compile), pick_device(device)
    with LOADING:
        pipeline = Pipeline.load(bundle, config, chosen, own=synthesizer)
    warn_of_unused(pipeline)
    return Voice(pipeline, batch_size=1 if chosen.type == "cpu" else 8)


def load_codec(bundle: str | Path, *, device: str = "auto") -> "Codec":
    """Loads a SpeechTokenizer bundle from a folder or a Hugging Face Hub name."""
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.runtime.devices import pick_device
    from tts_core.synthesizers.codec import Codec

    with LOADING:
        return Codec(read_bundle(bundle), pick_device(device))


def load_vocoder(name: str | Path, *, mel: "MelName" = "vocos") -> "Vocoder":
    """Loads a vocoder as a module on the CPU.

    `name` is `mel-fit`, `griffin-lim`, a folder or a hub name. A vocoder that was trained on mel settings other than
    `mel` raises a UserError.
    """
    from tts_core.audio.config import mel_named
    from tts_core.pretrained import vocoders

    with LOADING:
        return vocoders.load_vocoder(str(name), mel_named(mel))


def log_mel(audio: str | Path, *, mel: "MelName" = "vocos") -> "Tensor":
    """Returns the log-mel spectrogram of a recording, [mels, frames], in the layout that vocoders take."""
    from tts_core.audio.config import mel_named
    from tts_core.audio.io import read_audio
    from tts_core.audio.mel import log_mel

    config = mel_named(mel)
    return log_mel(read_audio(Path(audio), config.sample_rate), config).T
