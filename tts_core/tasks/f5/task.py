"""F5 as a task of the training loop."""

from collections.abc import Iterator, Mapping

from torch import Tensor, nn

from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.runtime.distributed import World
from tts_core.tasks.f5.batch import collator_for, cropping_for, text_of
from tts_core.tasks.f5.build import SAMPLING_WITH_PITCH, build_model
from tts_core.tasks.f5.config import REHEARSAL_PERIOD, F5TaskConfig
from tts_core.tasks.f5.preview import Preview
from tts_core.tasks.f5.rehearsal import Rehearsal
from tts_core.train.task import FRAMES, MODEL, Loss, Metric, Metrics, Role, Sample, Task

# The pitch predictor shares no weights with the flow. Small weights keep it from deciding when gradients are clipped.
_WEIGHTS = {"pitch": 0.02, "voicing": 0.1, "duration": 0.02, "one_step": 0.5}
# The model's own sampling costs more than the rest of an update, so only one update in so many imitates it.
_ONE_STEP_PERIOD_WHEN_NEW, _ONE_STEP_PERIOD_WHEN_ADAPTING = 5, 2
_PROSODY_DECAY_FACTOR = 30  # a corpus has far fewer words to learn prosody from than frames to learn the sound from


class F5Task(Task[SpeechBatch]):
    def __init__(self, flags: F5TaskConfig, world: World) -> None:
        with world.together():
            self._model, spec, self.continuation, kept = build_model(flags)
            speaks = world.is_main and flags.train.sample_interval != 0
            self._preview = Preview(self._model, spec, flags, flags.samples, world.device) if speaks else None
        dit, anchored = self._model.transformer, _anchored(self._model, flags.model.decay_to_pretrained)
        self.roles = {MODEL: Role(self._model, flags.optim, dit.blocks(), dit.hidden_matrices(), anchored)}
        rows = [spec.speakers.row_of(name) for name in kept] if spec.speakers else []
        self._rehearsal = Rehearsal(self._model, rows, world.device) if rows else None
        self.blueprint = spec.blueprint()
        self.collate = collator_for(spec, flags.data.on_the_fly_feats)
        self.cropping = cropping_for(spec, flags.model.crop_duration)
        is_new = not flags.model.pretrained_model_path
        self._one_step_period = _ONE_STEP_PERIOD_WHEN_NEW if is_new else _ONE_STEP_PERIOD_WHEN_ADAPTING
        own = SamplingConfig(noise_scale=spec.sampling.noise_scale, contrast=1.0)  # the contrast is applied after
        self._imitated = own.with_defaults(SAMPLING_WITH_PITCH)

    def losses(self, nets: Mapping[str, nn.Module], batch: SpeechBatch, step: int) -> Iterator[Loss]:
        if self._rehearsal and step % REHEARSAL_PERIOD == REHEARSAL_PERIOD - 1:
            loss, metrics = _loss(nets[MODEL], self._rehearsal(batch), self._imitated, is_given=True)
        else:
            imitates = self._model.arch.num_speakers and step % self._one_step_period == 1
            loss, metrics = _loss(nets[MODEL], batch, self._imitated if imitates else None)
        yield Loss(MODEL, loss, {**metrics, FRAMES: Metric(batch.num_frames.sum(), 1)})

    def evaluate(self, batch: SpeechBatch) -> Metrics:
        return _loss(self._model, batch)[1]

    def samples(self, batch: SpeechBatch) -> Mapping[str, Sample]:
        return self._preview() if self._preview else {}


def _anchored(model: F5, decay: float) -> list[tuple[list[nn.Parameter], float]]:
    """The speakers' vectors stay free, since they are what makes a new voice."""
    return [
        ([weight for name, weight in part.named_parameters() if "speaker_embed" not in name], decay * factor)
        for part, factor in ((model.transformer, 1), (model.intonation, _PROSODY_DECAY_FACTOR))
        if part and decay
    ]


def _loss(
    net: nn.Module, batch: SpeechBatch, imitated: SamplingConfig | None = None, is_given: bool = False
) -> tuple[Tensor, Metrics]:
    inputs = batch.mel, batch.num_frames, text_of(batch), batch.pitch, batch.pitch_level
    flow, frames, others = net(*inputs, imitated, is_given)
    loss, metrics = flow / frames, {"loss": Metric(flow, frames)}
    for name, (errors, counts) in others.items():
        total, count = (errors * counts).sum(), counts.sum().clamp(min=1)
        loss, metrics[f"{name}_loss"] = loss + _WEIGHTS[name] * total / count, Metric(total, count)
    return loss, metrics
