"""Tacotron's teacher-forced mels. They have the model's artefacts, yet match the recordings frame for frame."""

from collections.abc import Iterator
from pathlib import Path

import torch
from lhotse.cut import Cut
from torch import Tensor

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.config import DataConfig
from tts_core.data.features import TEACHER_FORCED, is_teacher_forced, stored_mel, with_mels
from tts_core.data.manifests import with_custom
from tts_core.models.tacotron.model import Text
from tts_core.specs.tacotron import load_tacotron
from tts_core.tasks.tacotron.batch import TacotronCollator


class TeacherForcing:
    """An extractor for `extract_in_shards`. A cut's mel depends on the seed and the cut, and not on its batch."""

    def __init__(self, name: str, limits: DataConfig, seed: int, device: torch.device) -> None:
        model, self._spec = load_tacotron(read_bundle(name))
        self._model, self._limits, self._seed, self._device = model.to(device), limits, seed, device

    def __call__(self, cuts: list[Cut], archive: Path) -> Iterator[Cut]:
        kept = list(filter(self._limits.keeps, cuts))
        mels: dict[int, Tensor] = {}
        for batch in self._limits.batches_by_length(kept):
            mels.update(zip(batch, self._predict([kept[index] for index in batch]), strict=True))
        marked = (with_custom(cut, {TEACHER_FORCED: True}) for cut in kept)
        return with_mels(((cut, mels[index]) for index, cut in enumerate(marked)), self._spec.mel, archive)

    @torch.no_grad()
    def _predict(self, cuts: list[Cut]) -> list[Tensor]:
        on_the_fly = any(stored_mel(cut) != self._spec.mel or is_teacher_forced(cut) for cut in cuts)
        text, mel, num_frames, _ = TacotronCollator(self._spec, on_the_fly)(cuts)
        inputs = Text(*(each.to(self._device) for each in text)), mel.to(self._device), num_frames.to(self._device)
        generators = [torch.Generator().manual_seed(derive_seed(self._seed, cut.id)) for cut in cuts]
        predicted = self._model(*inputs, int(self._model.reduction), generators).mel.cpu()
        if not predicted.isfinite().all():
            raise UserError(f"the model gave NaN or infinite mels for {', '.join(cut.id for cut in cuts)}")
        return [each[:length] for each, length in zip(predicted, num_frames, strict=True)]
