"""Train and run text-to-speech models."""

from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.errors import UserError

if TYPE_CHECKING:
    from tts_core.synthesizers.codec import Codec
    from tts_core.synthesizers.voice import Voice

__all__ = ["UserError", "load", "load_codec"]


def load(bundle: str | Path, *, vocoder: str | Path | None = None, device: str = "auto") -> "Voice":
    """Open a bundle, from a folder or a hub name. `vocoder` overrides the one that it names."""
    # Imported here, so that `tts-core --help` does not wait for torch.
    from tts_core.devices import pick_device
    from tts_core.synthesizers.config import SpeakConfig
    from tts_core.synthesizers.voice import Voice, load_synthesizer

    return Voice(load_synthesizer(bundle, SpeakConfig(vocoder=str(vocoder) if vocoder else None), pick_device(device)))


def load_codec(bundle: str | Path, *, device: str = "auto") -> "Codec":
    """Open a SpeechTokenizer bundle, from a folder or a hub name."""
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.devices import pick_device
    from tts_core.synthesizers.codec import Codec

    return Codec(read_bundle(bundle), pick_device(device))
