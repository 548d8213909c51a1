"""SpeechTokenizer as a task of the training loop."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor, nn

from tts_core.audio.picture import mel_picture
from tts_core.base.errors import UserError
from tts_core.data.audio_batch import AudioCollator
from tts_core.data.crops import Cropping
from tts_core.data.teacher import TeacherBatch, TeacherCollator, check_teacher, teacher_array, teacher_name
from tts_core.models.discriminators import MIN_SAMPLES
from tts_core.models.layers import length_mask
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.models.speech_tokenizer.model import Reconstruction, SpeechTokenizer
from tts_core.pretrained.speech_tokenizer import PretrainedCodec, read_codec
from tts_core.runtime.distributed import World
from tts_core.semantic.speech_tokenizer import codec_blueprint
from tts_core.tasks.adversarial import DISCRIMINATOR, Adversary, Objective
from tts_core.tasks.codec.config import CodecTaskConfig
from tts_core.tasks.codec.losses import LossMel, d_axis_loss, log_error, relative_error, t_axis_loss
from tts_core.tasks.codec.measures import codebook_usage
from tts_core.train.task import FRAMES, MODEL, Audio, Loss, Metric, Metrics, Role, Sample, Task

OBJECTIVE = Objective({"mpd": 1.0, "msd": 1.0, "mstftd": 1.0}, "least-squares", averaged=False, feature_weight=2.0)
_CLIPS_SHOWN, _CLIPS_FOR_USAGE = 8, 200
_CUTS_CHECKED_FIRST = 2000


class CodecTask(Task[TeacherBatch]):
    has_fixed_shapes = True

    def __init__(self, flags: CodecTaskConfig, world: World) -> None:
        self._weights, self._device = flags.loss, world.device
        torch.manual_seed(flags.train.seed)
        with world.together():
            self.model, discriminators = _starting_point(flags)
            arch, self.cropping = self.model.arch, _cropping(flags, self.model.arch)
            audio = AudioCollator(arch.sample_rate, arch.hop_length, self.cropping.num_frames)
            self.collate = TeacherCollator(audio, arch.semantic_dimension)
            self._shown = flags.data.first_cuts("valid", _CLIPS_FOR_USAGE)
            self._adversary = Adversary(
                OBJECTIVE, flags.adversarial, flags.optim, flags.train.max_steps, discriminators
            )
        generator = Role(self.model, flags.optim, self.model.blocks(), self.model.hidden_matrices())
        self.roles = {MODEL: generator, DISCRIMINATOR: self._adversary.role}
        self.blueprint = codec_blueprint(arch)
        self.blueprint.config["teacher"] = next(map(teacher_name, flags.data.cuts("train")), None)
        # Even a trial run should end with codebooks.
        self._unquantized_steps = min(flags.codec.unquantized_steps, (flags.train.max_steps or math.inf) / 2)
        scales = range(len(flags.loss.mel_weights))
        self._mels = [LossMel(arch.sample_rate, scale).to(world.device) for scale in scales]
        self._originals_shown = False

    def losses(self, nets: Mapping[str, nn.Module], batch: TeacherBatch, step: int) -> Iterator[Loss]:
        output, weights = nets[MODEL](batch.audio, batch.num_samples, step >= self._unquantized_steps), self._weights
        mels = [(mel(output.audio), mel(batch.audio)) for mel in self._mels]
        log_errors = [log_error(*pair) for pair in mels]
        parts = {
            "waveform": (weights.waveform_weight, F.l1_loss(output.audio, batch.audio)),
            "commitment": (weights.commitment_weight, output.commitment),
            "distillation": (weights.distill_weight, self._distillation(output, batch)),
        }
        if weights.linear_mel_weight:
            linear = torch.stack([relative_error(*pair) for pair in mels]).mean()
            parts["linear_mel"] = weights.linear_mel_weight, linear
        terms = [*parts.values(), *zip(weights.mel_weights, log_errors, strict=True)]
        total = torch.stack([weight * value for weight, value in terms]).sum()
        metrics = {"mel_error": Metric(log_errors[0], 1), **{name: Metric(part[1], 1) for name, part in parts.items()}}
        metrics[FRAMES] = Metric((batch.num_samples / self.model.arch.hop_length).ceil().sum(), 1)
        yield from self._adversary.losses(nets, batch.audio, output.audio, step, total, metrics)

    def evaluate(self, batch: TeacherBatch) -> Metrics:
        """Computes the validation metrics clip by clip, since padding would change the encoder's output."""
        mel_error = distillation = torch.zeros((), device=self._device)
        for index in range(len(batch.audio)):
            clip = self._unpadded_clip(batch, index)
            output = self.model(clip.audio, clip.num_samples)
            mel_error = mel_error + log_error(self._mels[0](output.audio), self._mels[0](clip.audio))
            distillation = distillation + self._distillation(output, clip)
        return {
            "mel_error": Metric(mel_error, len(batch.audio)),
            "distillation": Metric(distillation, (batch.num_teacher_frames > 0).sum()),
            "loss": Metric(mel_error, len(batch.audio)),
        }

    @property
    def can_be_best(self) -> bool:
        """Returns whether the codebooks are initialised and adversarial training has begun.

        An earlier model may have a lower mel error, but must not be saved as the best.
        """
        return self.model.quantizer.started and not self._adversary.waiting

    def samples(self, batch: TeacherBatch) -> Mapping[str, Sample]:
        arch, samples = self.model.arch, dict[str, Sample]()
        clips = [self._unpadded_clip(self.collate([cut]), 0) for cut in self._shown]
        for number, clip in enumerate(clips[:_CLIPS_SHOWN], start=1):
            original = clip.audio.to(self._device)
            shown = {"resynthesis": self.model(original, clip.num_samples.to(self._device)).audio}
            for name, audio in (shown if self._originals_shown else {**shown, "original": original}).items():
                samples[f"{name}-{number}"] = Audio(audio[0].cpu(), arch.sample_rate)
                samples[f"{name}-{number}-mel"] = mel_picture(self._mels[0](audio)[0].log(), (-11.5, 1.0))
        self._originals_shown = True
        if self.model.quantizer.started:
            codes = torch.cat([self.model.encode(clip.audio.to(self._device))[:, 0] for clip in clips], dim=1)
            usage = codebook_usage(codes, arch.codebook_size)
            samples |= {f"codebook-{layer}-usage": share for layer, share in enumerate(usage, start=1)}
        return samples

    def _distillation(self, output: Reconstruction, batch: TeacherBatch) -> Tensor:
        mask = length_mask(batch.num_teacher_frames, batch.teacher.shape[1])
        if self._weights.distill_type == "d_axis":
            return d_axis_loss(output.semantic, batch.teacher, mask)
        return t_axis_loss(output.semantic, batch.teacher, mask, self._weights.lambda_sim)

    def _unpadded_clip(self, batch: TeacherBatch, index: int) -> TeacherBatch:
        """Returns one clip of the batch without its padding, except for the minimum that the mel window needs."""
        audio, num_samples, teacher, num_teacher_frames = (each[index : index + 1] for each in batch)
        kept = max(int(num_samples), MIN_SAMPLES)
        teacher = teacher[:, : self.model.arch.num_frames(kept)]
        return TeacherBatch(audio[:, :kept], num_samples, teacher, num_teacher_frames)


def _starting_point(flags: CodecTaskConfig) -> PretrainedCodec:
    if flags.codec.pretrained_model_path:
        return read_codec(flags.codec.pretrained_model_path, flags.codec.config)
    array = next(map(teacher_array, flags.data.cuts("train")), None)
    arch = replace(flags.arch, semantic_dimension=array.shape[-1]) if array else flags.arch
    return PretrainedCodec(SpeechTokenizer(arch), None)


@dataclass(frozen=True)
class _CheckedCropping(Cropping):
    """Checks each cut's teacher features before cropping it, since their length cannot be checked afterwards."""

    teacher_width: int
    needs_teacher: bool

    def crops(self, cuts: Iterable[Cut], seed: int, epoch: int) -> Iterator[Cut]:
        return super().crops(map(self.checked, cuts), seed, epoch)

    def checked(self, cut: Cut) -> Cut:
        if self.needs_teacher or teacher_array(cut):
            check_teacher(cut, self.frame_shift_s, self.teacher_width)
        return cut


def _cropping(flags: CodecTaskConfig, arch: CodecArchitecture) -> Cropping:
    """Returns the cropping, after checking the teacher features of the validation and the first training cuts."""
    crop_frames, fewest = round(flags.codec.crop_duration / arch.frame_shift_s), arch.num_frames(MIN_SAMPLES)
    if crop_frames < fewest:
        raise UserError(f"--crop-duration must be at least {fewest * arch.frame_shift_s:g}, for the discriminators")
    cropping = _CheckedCropping(crop_frames, arch.frame_shift_s, arch.semantic_dimension, flags.loss.distill_weight > 0)
    first = islice(flags.data.cuts("train"), _CUTS_CHECKED_FIRST)
    for cut in filter(flags.data.keeps, chain(first, flags.data.cuts("valid"))):
        cropping.checked(cut)
    return cropping
