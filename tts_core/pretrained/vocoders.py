"""Vocoders by name: mel fitting, Griffin-Lim, a bundle of ours, or a published Vocos or BigVGAN."""

from dataclasses import replace
from pathlib import Path

from torch import nn

from tts_core.audio.config import MELS, MelConfig
from tts_core.base.errors import UserError
from tts_core.base.hub import files_hint, find_folder
from tts_core.checkpoint.bundle import CONFIG, WEIGHTS, read_bundle
from tts_core.models.vocoder import Vocoder
from tts_core.pretrained.published_vocoders import BIGVGAN_FILES, VOCOS_FILES, read_bigvgan, read_vocos
from tts_core.specs.vocoder import GRIFFIN_LIM, MEL_FIT, StoredVocoder

VOCOS_24KHZ = "charactr/vocos-mel-24khz"
BIGVGAN_V2 = "nvidia/bigvgan_v2_24khz_100band_256x"


def published_vocoder_for(mel: MelConfig) -> str:
    """Returns the name of the vocoder that F5-TTS uses with these mel settings, or `mel-fit` if there is none."""
    return {MELS["vocos"]: VOCOS_24KHZ, MELS["bigvgan"]: BIGVGAN_V2}.get(mel, MEL_FIT)


def load_vocoder(name: str, mel: MelConfig) -> Vocoder:
    """Loads `mel-fit`, `griffin-lim`, or a vocoder by folder or hub name, which must have been trained on `mel`."""
    if name == MEL_FIT:
        return Vocoder.mel_fit(mel)
    if name == GRIFFIN_LIM:
        return Vocoder.griffin_lim(mel)
    return vocoder_for_inference(checked_for(mel, read_vocoder(name)))


def checked_for(mel: MelConfig, stored: StoredVocoder) -> StoredVocoder:
    """Returns `stored`, or raises a UserError unless it was trained on `mel`."""
    if replace(stored.spec.mel, name=mel.name) != mel:
        raise UserError(
            f"{stored.source} takes {_describe(stored.spec.mel)} and the model makes {_describe(mel)}, "
            f"which would give noise: use another --vocoder, such as {MEL_FIT}"
        )
    return stored


def vocoder_to_record(name: str, mel: MelConfig) -> str:
    """Checks a vocoder, and returns its name for a checkpoint. That of a folder is absolute, for export to copy."""
    if name != published_vocoder_for(mel):  # the published one is known to fit, so it need not be downloaded yet
        load_vocoder(name, mel)
    return str(Path(name).resolve()) if Path(name).is_dir() else name


def read_vocoder(name: str | Path) -> StoredVocoder:
    """Reads a vocoder's config and weights from a folder or a hub name."""
    if Path(name).is_file():
        raise UserError(f"{name} is a file: give the vocoder's folder, or for a checkpoint of ours, its export")
    if not Path(name).is_dir() and "/" not in str(name):
        raise UserError(f"{name} is not a folder: give one, or {MEL_FIT}, {GRIFFIN_LIM}, {VOCOS_24KHZ} or {BIGVGAN_V2}")
    if published := read_published_vocoder(name):
        return published
    folder = find_folder(name, [CONFIG, WEIGHTS])
    if (folder / WEIGHTS).is_file() or (folder / "export").is_dir():
        return StoredVocoder.of(read_bundle(name))
    layouts = {"our bundle": (CONFIG, WEIGHTS), "Vocos": VOCOS_FILES, "BigVGAN": BIGVGAN_FILES}
    wanted = "; ".join(f"{' and '.join(files)} for {kind}" for kind, files in layouts.items())
    raise UserError(f"{name} is not a vocoder's folder, which holds {wanted}{files_hint(name)}")


def read_published_vocoder(name: str | Path) -> StoredVocoder | None:
    """Reads a published Vocos or BigVGAN. Returns None if the folder or repository holds something else."""
    for files, read in ((VOCOS_FILES, read_vocos), (BIGVGAN_FILES, read_bigvgan)):
        # Config first: other models also have a pytorch_model.bin.
        if (find_folder(name, files[:1]) / files[0]).is_file():
            folder = find_folder(name, files)
            if (folder / files[1]).is_file():
                return read(folder, str(name))
    return None


def vocoder_for_inference(stored: StoredVocoder) -> Vocoder:
    """Builds the vocoder in eval mode, with weight norm removed."""
    generator, arch, mel = stored.generator(), stored.spec.arch, stored.spec.mel
    for layer in generator.modules():
        if hasattr(layer, "weight_g"):
            nn.utils.remove_weight_norm(layer)
    return Vocoder(generator, mel, arch.context_frames(mel)).eval()


def _describe(mel: MelConfig) -> str:
    frames = f"FFT {mel.n_fft}, hop {mel.hop_length}, {'centred' if mel.centered else 'not centred'}"
    return f"the {mel.name} mel ({mel.sample_rate} Hz, {mel.num_mels} bins, {frames})"
