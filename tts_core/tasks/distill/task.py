"""Distillation as a task of the training loop.

Teacher and student both sample from the same noise, prompt and text: the teacher in its many guided steps, and the
student in its few unguided ones. The loss is the distance between their mels, and its gradient passes through all of
the student's steps. So the student trains on exactly what it will do, and needs no new input or weight.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace

import torch
from torch import Tensor, nn

from tts_core.checkpoint.bundle import Blueprint, read_bundle, weights_digest
from tts_core.checkpoint.weights import build_with_weights
from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.layers import length_mask
from tts_core.runtime.distributed import World
from tts_core.semantic.cuts import tokenizer_of
from tts_core.specs.f5 import TokenF5Spec, f5_spec_of
from tts_core.tasks.distill.config import DistillTaskConfig
from tts_core.tasks.f5.batch import collator_for, cropping_for, text_of
from tts_core.tasks.f5.build import SAMPLING_WITH_PITCH
from tts_core.tasks.f5.preview import Preview
from tts_core.train.task import FRAMES, MODEL, Loss, Metric, Metrics, Role, Sample, Task

_MAX_PROMPT_SHARE = 0.6
_DROP_PROMPT = 0.4


class Sampler(F5):
    """An F5 whose forward pass is a whole sampling, since DDP follows only the forward pass."""

    def forward(  # type: ignore[override]
        self, noise: Tensor, batch: SpeechBatch, prompt_frames: Tensor, config: SamplingConfig
    ) -> Tensor:
        states = self.trajectory(noise, batch.mel, prompt_frames, batch.num_frames, text_of(batch), config, batch.pitch)
        return deque(states, maxlen=1).pop()


class DistillTask(Task[SpeechBatch]):
    def __init__(self, flags: DistillTaskConfig, world: World) -> None:
        config = flags.model
        with world.together():
            bundle = read_bundle(config.teacher)
            spec = f5_spec_of(bundle)
            spec.check_sampling(config.teacher_sampling())
            if isinstance(spec, TokenF5Spec):
                tokens, _ = tokenizer_of(flags.data.first_cuts("train", 1)[0])
                spec.tokens.check_same(tokens, str(flags.data.manifest_dir))
            arch = replace(spec.arch, dropout=0.0)  # with dropout, the student would not learn what it does in use
            self._teacher, self._student = (
                build_with_weights(bundle.weights, lambda: Sampler(arch), "F5", bundle.source) for _ in range(2)
            )
            own = spec.sampling
            if spec.speakers and own.num_steps == 1 and not spec.teacher:  # the student would only imitate itself
                own = replace(
                    own, num_steps=SAMPLING_WITH_PITCH.num_steps, cfg_strength=SAMPLING_WITH_PITCH.cfg_strength
                )
            imitated = config.teacher_sampling().settled(own)
            spec = replace(spec, sampling=replace(imitated, num_steps=config.num_steps, cfg_strength=0.0))
            speaks = world.is_main and flags.train.sample_interval != 0
            self._preview = Preview(self._student, spec, flags, flags.samples, world.device) if speaks else None
        self._teachers_sampling, self._students_sampling = (
            SamplingConfig().with_defaults(each) for each in (imitated, spec.sampling)
        )
        self._teacher.to(world.device).eval().requires_grad_(False)
        if self._student.intonation:
            self._student.intonation.requires_grad_(False)
        dit = self._student.transformer
        dit.checkpoint_activations = config.checkpoint_activations
        self.roles = {MODEL: Role(self._student, flags.optim, dit.blocks(), dit.hidden_matrices())}
        teacher = {
            "weights_digest": weights_digest(bundle.weights),
            **asdict(imitated),
            "student_steps": config.num_steps,
        }
        # The student keeps all of the teacher's files, such as a vocoder or a tokenizer inside the bundle.
        changes = {"sampling": asdict(spec.sampling), "teacher": teacher}
        self.blueprint = Blueprint(bundle.blueprint.config | changes, bundle.blueprint.files)
        self.collate = collator_for(spec, flags.data.on_the_fly_feats)
        self.cropping = cropping_for(spec, config.crop_duration)

    def losses(self, nets: Mapping[str, nn.Module], batch: SpeechBatch, step: int) -> Iterator[Loss]:
        error, count = self._error(nets[MODEL], batch)
        yield Loss(MODEL, error / count, {"loss": Metric(error, count), FRAMES: Metric(batch.num_frames.sum(), 1)})

    def evaluate(self, batch: SpeechBatch) -> Metrics:
        return {"loss": Metric(*self._error(self._student, batch))}

    def samples(self, batch: SpeechBatch) -> Mapping[str, Sample]:
        return self._preview() if self._preview else {}

    def _error(self, student: nn.Module, batch: SpeechBatch) -> tuple[Tensor, Tensor]:
        """Returns the two log-mels' distance in nats, summed over the frames after a random prompt, and their count."""
        share, draw = torch.rand(2, len(batch.mel), device=batch.mel.device)
        prompt_frames = (batch.num_frames * _MAX_PROMPT_SHARE * share * (draw > _DROP_PROMPT)).long()
        noise, size = torch.randn_like(batch.mel), batch.mel.shape[1]
        wanted = self._teacher(noise, batch, prompt_frames, self._teachers_sampling)
        sampled = student(noise, batch, prompt_frames, self._students_sampling)
        is_new = length_mask(batch.num_frames, size) & ~length_mask(prompt_frames, size)
        return ((sampled - wanted).abs().mean(dim=-1) * is_new).sum(), is_new.sum()
