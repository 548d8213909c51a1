"""Tacotron's teacher-forced mels. They have its faults, yet match the recordings frame for frame."""

from collections.abc import Iterator
from pathlib import Path

import torch
from lhotse.cut import Cut
from lhotse.utils import fastcopy
from torch import Tensor

from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.tacotron import load_tacotron
from tts_core.data.features import stored_mel, with_mels
from tts_core.data.loader import DataConfig
from tts_core.errors import UserError
from tts_core.models.tacotron.model import Text
from tts_core.seeds import derive_seed
from tts_core.tasks.tacotron.batch import TacotronCollator
from tts_core.tasks.vocoder.batch import TEACHER_FORCED, is_teacher_forced


class TeacherForcing:
    """An extractor for `extract_in_shards`. A cut's mel depends on the seed and the cut, and not on its batch."""

    def __init__(self, name: str, limits: DataConfig, seed: int, device: torch.device) -> None:
        model, self._spec = load_tacotron(read_bundle(name))
        self._model, self._limits, self._seed, self._device = model.to(device), limits, seed, device

    def __call__(self, cuts: list[Cut], archive: Path) -> Iterator[Cut]:
        kept, batches = [cut for cut in cuts if self._limits.keeps(cut)], list[list[int]]()
        for index in sorted(range(len(kept)), key=lambda index: kept[index].duration):
            if not batches or not self._limits.holds(len(batches[-1]) + 1, kept[index].duration):
                batches.append([])
            batches[-1].append(index)
        mels: dict[int, Tensor] = {}
        for batch in batches:
            mels.update(zip(batch, self._predict([kept[index] for index in batch]), strict=True))
        marked = (fastcopy(cut, custom={**(cut.custom or {}), TEACHER_FORCED: True}) for cut in kept)
        return with_mels(((cut, mels[index]) for index, cut in enumerate(marked)), self._spec.mel, archive)

    @torch.no_grad()
    def _predict(self, cuts: list[Cut]) -> list[Tensor]:
        on_the_fly = any(stored_mel(cut) != self._spec.mel or is_teacher_forced(cut) for cut in cuts)
        text, mel, num_frames = TacotronCollator(self._spec, on_the_fly)(cuts)
        inputs = Text(*(each.to(self._device) for each in text)), mel.to(self._device), num_frames.to(self._device)
        generators = [torch.Generator().manual_seed(derive_seed(self._seed, cut.id)) for cut in cuts]
        predicted = self._model(*inputs, int(self._model.reduction), generators).mel.cpu()
        if not predicted.isfinite().all():
            raise UserError(f"the model gave NaN or infinite mels for {', '.join(cut.id for cut in cuts)}")
        return [each[:length] for each, length in zip(predicted, num_frames, strict=True)]
