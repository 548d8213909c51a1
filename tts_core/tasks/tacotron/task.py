"""Tacotron as a task of the training loop."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

from tts_core.audio.picture import attention_picture, mel_picture, side_by_side
from tts_core.evaluate.quality import sample_quality
from tts_core.models.tacotron.model import Prediction, Text
from tts_core.runtime.distributed import World
from tts_core.synthesizers.vocoding import Vocoding
from tts_core.tasks.tacotron.batch import TacotronBatch, TacotronCollator
from tts_core.tasks.tacotron.build import build_model
from tts_core.tasks.tacotron.config import TacotronTaskConfig
from tts_core.tasks.tacotron.measures import coverage, mel_error, off_alignment, off_diagonal, stop_error
from tts_core.train.task import FRAMES, MODEL, Audio, Loss, Metric, Metrics, Role, Sample, Task


class TacotronTask(Task[TacotronBatch]):
    def __init__(self, flags: TacotronTaskConfig, world: World) -> None:
        with world.together():
            self._model, spec = build_model(flags)
            self._vocode = Vocoding(flags.model.sample_vocoder, spec.mel, world.device)
        self._config, decoder = flags.model, self._model.decoder
        # Under teacher forcing, only these three modules still run once per decoder step.
        blocks = [decoder.attention, *decoder.lstms]
        matrices = [weight for weight in decoder.parameters() if weight.ndim == 2]
        self.roles = {MODEL: Role(self._model, flags.optim, blocks, matrices)}
        self.blueprint = spec.blueprint()
        aligned = flags.model.duration_guidance_weight > 0
        self.collate = TacotronCollator(spec, flags.data.on_the_fly_feats, aligned)

    def losses(self, nets: Mapping[str, nn.Module], batch: TacotronBatch, step: int) -> Iterator[Loss]:
        reduction = self._config.reduction_at(step)
        self._model.reduction.fill_(reduction)
        # Start at a random offset. Otherwise the decoder would always be fed the same one in `reduction` frames.
        longest, start = batch.mel.shape[1], torch.randint(reduction, (), device=batch.mel.device)
        kept = (start + torch.arange(longest, device=start.device)).clamp(max=longest - 1)
        spoken = None if batch.spoken is None else batch.spoken[:, kept]
        batch = TacotronBatch(batch.text, batch.mel[:, kept], (batch.num_frames - start).clamp(min=1), spoken)
        loss, metrics = self._measure(nets[MODEL](batch.text, batch.mel, batch.num_frames, reduction), batch)
        yield Loss(MODEL, loss, {**metrics, FRAMES: Metric(batch.num_frames.sum(), 1)})

    def evaluate(self, batch: TacotronBatch) -> Metrics:
        return self._measure(self._model(batch.text, batch.mel, batch.num_frames, int(self._model.reduction)), batch)[1]

    def samples(self, batch: TacotronBatch) -> Mapping[str, Sample]:
        """Returns attention plots, mel plots and generated audio for the batch's longest cut."""
        row = int(batch.num_frames.argmax())
        num_tokens, mel = int(batch.text.num_tokens[row]), batch.mel[row]
        ids, *rest = (each[row, None] for each in batch.text)
        text = Text(ids[:, :num_tokens], *rest)
        forced = self._model(text, mel[None], batch.num_frames[row, None], int(self._model.reduction))
        [free] = self._model.generate(text, [2 * len(mel)], [torch.Generator().manual_seed(0)])
        limits = (float(mel.min()), float(mel.max()))
        speech = Audio(self._vocode(free.mel), self._vocode.network.mel.sample_rate)
        return {
            "attention": attention_picture(forced.attention[0]),
            "teacher-forced-and-true-mel": side_by_side([mel_picture(each, limits) for each in (forced.mel[0], mel)]),
            "generated": speech,
            "generated-mel": mel_picture(free.mel, limits),
            "generated-attention": attention_picture(free.attention),
            **sample_quality(*speech),
        }

    def _measure(self, predicted: Prediction, batch: TacotronBatch) -> tuple[Tensor, Metrics]:
        config, lengths = self._config, (batch.num_frames, batch.text.num_tokens)
        terms = {
            "mel_before_postnet": (0.5, mel_error(predicted.coarse, batch.mel, batch.num_frames)),
            "mel": (0.5, mel_error(predicted.mel, batch.mel, batch.num_frames)),
            "stop": (config.stop_weight, stop_error(predicted.stop_logits, batch.num_frames)),
        }
        if config.guided_attention_weight:
            terms["off_diagonal"] = (config.guided_attention_weight, off_diagonal(predicted.attention, *lengths))
        if batch.spoken is not None:
            distance = off_alignment(predicted.attention, *lengths, batch.spoken)
            terms["off_alignment"] = (config.duration_guidance_weight, distance)
        loss = torch.stack([torch.as_tensor(share * total / weight) for share, (total, weight) in terms.values()]).sum()
        frames, metrics = batch.num_frames.sum(), {name: metric for name, (_, metric) in terms.items()}
        metrics["coverage"] = coverage(predicted.attention, *lengths)
        return loss, {"loss": Metric(loss * frames, frames), **metrics}
