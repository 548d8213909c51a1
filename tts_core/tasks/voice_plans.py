"""The model size and the schedule that suit an amount of speech. The custom and asterisk_en recipes share them."""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.base.fallbacks import FallbackFloat, is_given
from tts_core.data.config import DataConfig
from tts_core.tasks.f5.config import F5Config, Size
from tts_core.tasks.flags import F5Flags
from tts_core.train.config import OptimConfig, TrainConfig

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class VoiceFlags(F5Flags):
    """Train F5 on a corpus of any size. The defaults of --size, --crop-duration, --max-duration,
    --filter-max-duration, --num-workers, --pitch-conditioning, --optimizer, --base-lr, --warmup-steps, --max-steps,
    --max-minutes and the saves are not those shown here, but follow the data and the device:
    see docs/your-own-voice.md."""


VOICE_DEFAULTS = VoiceFlags(
    model=F5Config(conditioning="aligned", pitch_conditioning=True),
    data=DataConfig(Path("../data/aligned"), filter_max_duration=60),
    optim=OptimConfig(betas=(0.9, 0.95)),
    train=TrainConfig(
        max_minutes=FallbackFloat(35),
        keep_last_k=6,
        keep_last_epochs=6,
        average_period=10,
        log_interval=100,
        valid_interval=1000,
        sample_interval=1000,
    ),
)

# Each row: the maximum hours of speech, model size, seconds per crop, seconds per batch, learning rate, updates, and
# the minutes that the schedule is shortened to on a machine too slow for those updates.
Plan = tuple[float, Size, float, float, float, int, float | None]
ON_CPU: list[Plan] = [
    (0.5, "mini", 2.5, 21, 6e-3, 6000, 21),
    (math.inf, "mini", 2.5, 21, 6e-3, 8000, 35),
]
WITHOUT_PITCH_ON_CPU: list[Plan] = [  # the rates are AdamW's. Runs of version 0.1.0 resume with these
    (0.5, "tiny", 2.5, 21, 3e-3, 3000, None),
    (math.inf, "mini", 2.5, 21, 3e-3, 5000, None),
]
ON_GPU: list[Plan] = [
    (0.5, "mini", 5, 100, 2e-3, 3000, None),
    (20, "medium", 5, 200, 1e-3, 10_000, None),
    (math.inf, "small", 10, 400, 3e-4, 100_000, None),
]


def takes_pitch(flags: F5Flags) -> bool:
    """Returns whether the flags and the prepared corpus allow a new model with pitch conditioning."""
    from tts_core.data.pitch import PITCH

    model = flags.model
    if not model.pitch_conditioning or model.conditioning != "aligned" or model.use_cosyvoice_semantic_token:
        return False
    if all(PITCH in (cut.custom or {}) for cut in flags.data.first_cuts("train", 1)):
        return True
    log.warning("%s has no pitch labels, so the model gets no pitch conditioning", flags.data.manifest_dir)
    return False


def voice_defaults_for(flags: VoiceFlags) -> VoiceFlags:
    hours = sum(cut.duration for cut in flags.data.cuts("train")) / 3600
    on_gpu = flags.launch.on_gpu
    conditioning, arch = flags.model.conditioning, flags.model.pretrained_architecture()
    with_pitch = not arch and takes_pitch(flags)
    plans = ON_GPU if on_gpu else ON_CPU if with_pitch else WITHOUT_PITCH_ON_CPU
    _, size, crop_s, batch_s, lr, steps, minutes = next(plan for plan in plans if hours <= plan[0])
    if arch:
        # A high learning rate would erase much of what a large model has learned. F5-TTS fine-tunes at 1e-5.
        conditioning, lr = arch.conditioning, 2e-3 if arch.dim <= 256 else 3e-4 if arch.dim <= 512 else 1e-5
        steps = min(steps, 3000)
    if flags.train.max_steps or flags.train.num_epochs:
        minutes = None  # a length that the user asks for is not cut short
    fills_the_time = with_pitch and is_given(flags.train.max_minutes)
    data = replace(VOICE_DEFAULTS.data, max_duration=batch_s, num_workers=4 if on_gpu else 0)
    if conditioning == "padded":  # a padded model trains on whole recordings
        data = replace(data, max_duration=max(batch_s / 2, 34), filter_max_duration=30)
    epochs_a_save = math.ceil(50 * batch_s / max(hours * 3600, 1))  # so that saves are 50 updates apart, or more
    return replace(
        VOICE_DEFAULTS,
        model=replace(VOICE_DEFAULTS.model, size=size, crop_duration=crop_s, pitch_conditioning=with_pitch),
        data=data,
        optim=replace(
            VOICE_DEFAULTS.optim, optimizer="muon" if with_pitch else "adamw", base_lr=lr, warmup_steps=steps // 50
        ),
        train=replace(
            VOICE_DEFAULTS.train,
            max_steps=None if fills_the_time else steps,
            max_minutes=flags.train.max_minutes if fills_the_time else minutes,
            save_every_n=steps // 25,
            save_every_n_epochs=epochs_a_save,
        ),
    )
