"""The model size and the schedule that suit an amount of speech. The recipes of single voices share them."""

import logging
import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tts_core.base.errors import UserError
from tts_core.data.config import DataConfig
from tts_core.data.manifests import speaker_of
from tts_core.models.f5.architecture import SIZES, F5Architecture
from tts_core.specs.speakers import UNNAMED, Speakers
from tts_core.tasks.f5.config import REHEARSAL_PERIOD, F5Config, Size
from tts_core.tasks.flags import F5Flags
from tts_core.tasks.starting_point import recorded_bundle
from tts_core.train.config import OptimConfig, TrainConfig

if TYPE_CHECKING:
    from tts_core.runtime.distributed import World
    from tts_core.tasks.f5.task import F5Task

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class VoiceFlags(F5Flags):
    """Train F5 on a corpus of any size. The defaults of --pretrained-model-path, --size, --crop-duration,
    --max-duration, --filter-max-duration, --num-workers, --optimizer, --base-lr, --warmup-steps, --max-steps,
    --max-minutes, --decay-to-pretrained, the saves and the samples are not those shown here, but follow the data and
    the device: see docs/your-own-voice.md."""

    def task(self, world: "World") -> "F5Task":
        # `voice_defaults_for` cannot tell --size base from no --size, but by now the default is another.
        if self.model.size == "base" and _starts_as_recorded(self):
            _refuse_shape(self, ["--size base"])
        return super().task(world)


VOICE_DEFAULTS = VoiceFlags(
    model=F5Config(conditioning="aligned"),
    data=DataConfig(Path("../data/aligned"), filter_max_duration=60),
    optim=OptimConfig(betas=(0.9, 0.95)),
    train=TrainConfig(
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
ON_GPU: list[Plan] = [
    (0.5, "mini", 5, 100, 2e-3, 3000, None),
    (20, "medium", 5, 200, 1e-3, 10_000, None),
    (math.inf, "small", 10, 400, 3e-4, 100_000, None),
]


class AdaptingPlan(NamedTuple):
    steps: int
    vocoder_steps: int
    decay_to_pretrained: float


# For the base, and for voices that were adapted from it.
_FOR_TWO_MINUTES = AdaptingPlan(steps=700, vocoder_steps=300, decay_to_pretrained=0.5)
_SCALE_RANGE = (0.4, 7.0)
_ADAPTING_LR, _ADAPTING_WARMUP_STEPS, _ADAPTING_CROP_S = 5e-3, 20, 2.5
_ADAPTING_CPU_BATCH_S, _ADAPTING_GPU_BATCH_S = 16, 48
_CPU_STEPS_A_MINUTE = 200  # on a slower machine, the schedule is shortened to the time that this allows
_SHORT_RUN_STEPS = 1000  # tts-core export averages only the saves after this update


def adapting_plan(speech_minutes: float) -> AdaptingPlan:
    """The updates grow with the square root of the speech. The more speech, the further it may take the weights."""
    scale = min(max(math.sqrt(speech_minutes / 2), _SCALE_RANGE[0]), _SCALE_RANGE[1])
    steps, vocoder_steps, decay = _FOR_TWO_MINUTES
    return AdaptingPlan(
        int(round(steps * scale, -2)), int(round(vocoder_steps * min(scale, 4), -2)), round(decay / scale**2, 2)
    )


def voice_defaults_for(flags: VoiceFlags) -> VoiceFlags:
    hours = sum(flags.data.cuts("train").durations()) / 3600
    if flags.model.pretrained_model_path is None and (recorded := _recorded_bundle(flags)):
        flags = replace(flags, model=replace(flags.model, pretrained_model_path=recorded))
    spec = flags.model.pretrained_spec()
    arch, speakers = (spec.arch, spec.speakers) if spec else (None, None)
    if arch and (ignored := _ignored_flags(flags.model, arch)):
        _refuse_shape(flags, ignored)
    defaults = _for_adapting(flags, 60 * hours, speakers) if speakers else _for_others(flags, hours, arch)
    return replace(defaults, model=replace(defaults.model, pretrained_model_path=flags.model.pretrained_model_path))


def _recorded_bundle(flags: VoiceFlags) -> str | None:
    bundle = recorded_bundle(flags.data.manifest_dir.resolve().parent)
    return str(bundle) if bundle else None


def _starts_as_recorded(flags: VoiceFlags) -> bool:
    return bool(flags.model.pretrained_model_path) and flags.model.pretrained_model_path == _recorded_bundle(flags)


def _ignored_flags(model: F5Config, arch: F5Architecture) -> list[str]:
    """Returns the flags that ask for another model than the pretrained one."""
    size = SIZES[model.size]
    is_met = {
        "size": bool(size) and all(getattr(arch, name) == size[name] for name in ("dim", "depth")),
        "decoder_dim": model.decoder_dim == arch.dim,
        "nhead": model.nhead == arch.heads,
        "num_decoder_layers": model.num_decoder_layers == arch.depth,
        "conditioning": model.conditioning == arch.conditioning,
        "pitch_conditioning": model.pitch_conditioning == arch.pitch,
        "speaker_vectors": model.speaker_vectors == bool(arch.num_speakers),
    }
    return [
        f"--{name.replace('_', '-')} {getattr(model, name)}"
        for name in is_met
        if not is_met[name] and getattr(model, name) != getattr(VOICE_DEFAULTS.model, name)
    ]


def _refuse_shape(flags: VoiceFlags, ignored: list[str]) -> None:
    """Whoever names the pretrained model in the same command knows of it, and only gets a warning."""
    problem = f"{flags.model.pretrained_model_path} keeps its architecture, so {' and '.join(ignored)} cannot apply"
    if _starts_as_recorded(flags):
        raise UserError(f"{problem}: leave that out, or first run ./prepare.sh --from-scratch True")
    log.warning(problem)


def _for_adapting(flags: VoiceFlags, speech_minutes: float, pretrained: Speakers) -> VoiceFlags:
    plan, on_gpu = adapting_plan(speech_minutes), flags.launch.on_gpu
    rehearses = pretrained.kept_beside({speaker_of(cut) or UNNAMED for cut in flags.data.cuts("train")})
    steps = plan.steps * REHEARSAL_PERIOD // (REHEARSAL_PERIOD - 1) if rehearses else plan.steps
    minutes = None if on_gpu else steps / _CPU_STEPS_A_MINUTE
    if flags.train.max_minutes is not None:  # a length that the user asks for is the only limit
        length = flags.train
    elif flags.train.max_steps or flags.train.num_epochs:
        length = replace(flags.train, max_minutes=None)
    else:
        length = replace(flags.train, max_steps=steps, max_minutes=minutes)
    steps = length.max_steps or steps
    is_short = steps <= _SHORT_RUN_STEPS
    return replace(
        VOICE_DEFAULTS,
        model=replace(
            VOICE_DEFAULTS.model,
            size="mini",
            crop_duration=_ADAPTING_CROP_S,
            decay_to_pretrained=plan.decay_to_pretrained,
        ),
        data=replace(
            VOICE_DEFAULTS.data,
            max_duration=_ADAPTING_GPU_BATCH_S if on_gpu else _ADAPTING_CPU_BATCH_S,
            num_workers=4 if on_gpu and not is_short else 0,
        ),
        optim=replace(
            VOICE_DEFAULTS.optim, optimizer="muon", base_lr=_ADAPTING_LR, warmup_steps=_ADAPTING_WARMUP_STEPS
        ),
        train=replace(
            length,
            compile=False,  # it would take longer than the run
            oom_check=on_gpu,
            save_every_n=_SHORT_RUN_STEPS if is_short else steps // 10,
            save_every_n_epochs=sys.maxsize,  # an epoch may be two updates
            sample_interval=0,
            tensorboard=not is_short,
        ),
    )


def _for_others(flags: VoiceFlags, hours: float, arch: F5Architecture | None) -> VoiceFlags:
    """The defaults for a new model, and for fine-tuning one without speaker vectors."""
    on_gpu, conditioning = flags.launch.on_gpu, flags.model.conditioning
    plans = ON_GPU if on_gpu else ON_CPU
    _, size, crop_s, batch_s, lr, steps, minutes = next(plan for plan in plans if hours <= plan[0])
    if arch:
        # A high learning rate would erase much of what a large model has learned. F5-TTS fine-tunes at 1e-5.
        conditioning, lr = arch.conditioning, 2e-3 if arch.dim <= 256 else 3e-4 if arch.dim <= 512 else 1e-5
        steps, minutes = min(steps, 3000), None
    if flags.train.max_steps or flags.train.num_epochs:
        minutes = None  # a length that the user asks for is not cut short
    fills_the_time = not arch and flags.train.max_minutes is not None
    data = replace(VOICE_DEFAULTS.data, max_duration=batch_s, num_workers=4 if on_gpu else 0)
    if conditioning == "padded":  # a padded model trains on whole recordings
        data = replace(data, max_duration=max(batch_s / 2, 34), filter_max_duration=30)
    epochs_a_save = math.ceil(50 * batch_s / max(hours * 3600, 1))  # so that saves are 50 updates apart, or more
    return replace(
        VOICE_DEFAULTS,
        model=replace(VOICE_DEFAULTS.model, size=size, crop_duration=crop_s),
        data=data,
        optim=replace(
            VOICE_DEFAULTS.optim, optimizer="adamw" if arch else "muon", base_lr=lr, warmup_steps=steps // 50
        ),
        train=replace(
            VOICE_DEFAULTS.train,
            max_steps=None if fills_the_time else steps,
            max_minutes=flags.train.max_minutes if fills_the_time else minutes,
            save_every_n=steps // 25,
            save_every_n_epochs=epochs_a_save,
        ),
    )
