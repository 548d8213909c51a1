"""The generator and the discriminators that a run starts from: new or pretrained."""

import logging
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.checkpoint.export import bundle_of_checkpoint
from tts_core.checkpoint.store import load_checkpoint
from tts_core.checkpoint.weights import Weights
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.discriminators import MIN_SAMPLES
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.models.vocos import VocosArchitecture
from tts_core.pretrained.vocoders import read_vocoder
from tts_core.specs.vocoder import Architecture, StoredVocoder, VocoderSpec
from tts_core.tasks.adversarial import DISCRIMINATOR, Adversary, Objective
from tts_core.tasks.vocoder.config import VocoderTaskConfig

VOCOS_OBJECTIVE = Objective({"mpd": 1.0, "mrd": 0.1}, "hinge", averaged=True, feature_weight=1.0)
BIGVGAN_OBJECTIVE = Objective({"mpd": 1.0, "mrd": 1.0}, "least-squares", averaged=False, feature_weight=2.0)

log = logging.getLogger(__name__)


class InitialNetworks(NamedTuple):
    generator: nn.Module
    spec: VocoderSpec
    adversary: Adversary


def build_networks(flags: VocoderTaskConfig) -> InitialNetworks:
    config, discriminators = flags.model, None
    check_at_least(config, MIN_SAMPLES, "crop_samples")
    torch.manual_seed(flags.train.seed)
    if name := config.pretrained_model_path:
        stored, discriminators = _read_pretrained(name)
        generator, spec = stored.generator(), stored.spec
        if isinstance(spec.arch, GuidedFitArchitecture):
            raise UserError(f"{name} is neither a Vocos nor a BigVGAN: train a new one with tts-core train-vocoder")
        if config.mel and spec.mel != MELS[config.mel]:
            raise UserError(f"{name} was trained on another mel than --mel {config.mel}: leave out one of the two")
    else:
        spec = VocoderSpec(GENERATORS[config.generator], MELS[config.mel or config.generator.split("-")[0]])
        try:
            generator = spec.arch.build(spec.mel)
        except ValueError as error:
            raise UserError(f"{config.generator} cannot take the {spec.mel.name} mel ({error}): use Vocos") from error
    objective = VOCOS_OBJECTIVE if isinstance(spec.arch, VocosArchitecture) else BIGVGAN_OBJECTIVE
    adversary = Adversary(objective, flags.adversarial, flags.optim, flags.train.max_steps, discriminators)
    if name and not discriminators:
        log.info("%s holds no discriminators: they start afresh", name)
    return InitialNetworks(generator, spec, adversary)


def _read_pretrained(name: str) -> tuple[StoredVocoder, Weights | None]:
    path = Path(name)
    if not path.is_file():
        return read_vocoder(name), None
    checkpoint = load_checkpoint(path) if path.suffix == ".pt" else {}
    if "blueprint" not in checkpoint:
        raise UserError(f"{name} is not a checkpoint of tts-core: give the folder that holds it with its config")
    return StoredVocoder.of(bundle_of_checkpoint(path, checkpoint)), checkpoint.get(DISCRIMINATOR)


GENERATORS: dict[str, Architecture] = {
    "vocos": VocosArchitecture(),
    "vocos-tiny": VocosArchitecture(192, 384, 4),
    "bigvgan": BigVGANArchitecture(),
    "bigvgan-base": BigVGANArchitecture(512, (8, 8, 2, 2), (16, 16, 4, 4)),
    "bigvgan-tiny": BigVGANArchitecture(64, (8, 8, 4), (16, 16, 8), "1", (3,), ((1, 3),)),
}
