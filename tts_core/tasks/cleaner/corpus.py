"""The steps of tts-core clean: deciding what each speaker's recordings need, and writing the cleaned copies."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from lhotse import MonoCut, Recording
from lhotse.cut import Cut
from lhotse.utils import fastcopy
from torch import Tensor

from tts_core.audio.condition import Condition, measure_condition, typical
from tts_core.audio.edit import trim_silence
from tts_core.audio.io import write_wav
from tts_core.base.files import file_digest
from tts_core.checkpoint.bundle import WEIGHTS
from tts_core.data.config import ShardConfig
from tts_core.data.features import cut_audio
from tts_core.data.manifests import SPLITS, Manifest, manifest_path, read_cuts, speaker_of
from tts_core.data.shards import Extract, extract_in_shards
from tts_core.pretrained.cleaner import CLEANER, VOCODER, RoomRemover, has_speech, shows_a_room
from tts_core.runtime.progress import with_progress
from tts_core.tasks.cleaner.config import CleanFlags
from tts_core.tasks.cleaner.marks import CLEANED, LEVEL, ROOM, count_treatments

_MEASURED_CLIPS = 40  # of each speaker
_BASE_LEVEL_DBFS = -22.0  # of the speech that the base learned from
_QUIET_DBFS = -35.0
_UNEVEN_DB = 6.0  # between the 10th and 90th percentiles of a speaker's levels. Studio prompts have 2 to 4
_OUTLIER_DB = 10.0


class Plan(NamedTuple):
    """What is done to one speaker's clips. A clip that shows a room of its own is cleaned in any case."""

    is_in_a_room: bool = False
    level_dbfs: float = _BASE_LEVEL_DBFS
    tolerance_db: float = float("inf")
    """A clip keeps its level if that is so near to `level_dbfs`."""


Plans = Mapping[str | None, Plan]


def clean_corpus(flags: CleanFlags) -> Counter[str | None]:
    """Returns the treatments of all the splits."""
    plans = _plans(read_cuts(manifest_path(flags.manifest_dir, "train")))
    models = [file_digest(path) for name in (CLEANER, VOCODER) if (path := flags.base / name / WEIGHTS).is_file()]
    make_extractor, settings = partial(_extractor, flags, plans), repr([plans, flags.every_clip, models])
    counts: Counter[str | None] = Counter()
    for split in SPLITS:
        source, target = manifest_path(flags.manifest_dir, split), manifest_path(flags.output_dir, split)
        extract_in_shards(source, target, make_extractor, settings, ShardConfig(flags.num_jobs, "cpu"))
        counts += count_treatments(target)
    return counts


def _plan_for(conditions: Sequence[Condition]) -> Plan:
    if not conditions:
        return Plan()
    usual, (low, high) = typical(conditions), np.percentile([each.level_dbfs for each in conditions], [10, 90])
    if usual.needs_cleaning or high - low > _UNEVEN_DB or usual.level_dbfs < _QUIET_DBFS:
        return Plan(usual.needs_cleaning, tolerance_db=0)
    return Plan(level_dbfs=round(usual.level_dbfs, 1), tolerance_db=_OUTLIER_DB)


def _plans(manifest: Manifest) -> Plans:
    """Measures clips from all over each speaker's part of the manifest."""
    indices, conditions = defaultdict(list), defaultdict(list)
    for index, (summary, _) in enumerate(manifest.summaries()):
        indices[summary.speaker].append(index)
    chosen = {own[step * len(own) // _MEASURED_CLIPS] for own in indices.values() for step in range(_MEASURED_CLIPS)}
    for _, cut in with_progress(manifest.where(chosen.__contains__), len(chosen), "clips", "Measuring"):
        if has_speech(condition := _condition(cut_audio(cut, cut.sampling_rate), cut.sampling_rate)):
            conditions[speaker_of(cut)].append(condition)
    return {speaker: _plan_for(conditions[speaker]) for speaker in indices}


def _extractor(flags: CleanFlags, plans: Plans, _device: torch.device) -> Extract:
    remover = cache(partial(RoomRemover, flags.base))  # a clean corpus never loads it

    def cleaned(cut: Cut, path: Path) -> Cut:
        rate, plan = cut.sampling_rate, plans.get(speaker_of(cut), Plan())
        condition = _condition(audio := cut_audio(cut, rate), rate)
        if not has_speech(condition):
            return cut
        if flags.every_clip or plan.is_in_a_room or shows_a_room(condition, cut.duration):
            rate = remover().sample_rate
            audio = trim_silence(remover()(cut_audio(cut, rate), rate), rate)
            treatment, condition = ROOM, _condition(audio, rate)
        elif abs(condition.level_dbfs - plan.level_dbfs) >= plan.tolerance_db:
            treatment = LEVEL
        else:
            return cut
        write_wav(path, audio * 10 ** ((plan.level_dbfs - condition.level_dbfs) / 20), rate)
        return _pointing_at(path, cut, treatment)

    def extract(cuts: list[Cut], stem: Path) -> Iterator[Cut]:
        # The files are numbered, since an id need not be a valid file name.
        return (cleaned(cut, Path(f"{stem}-{number}.wav")) for number, cut in enumerate(cuts))

    return extract


def _condition(audio: Tensor, sample_rate: int) -> Condition:
    return measure_condition(audio.numpy(), sample_rate)


def _pointing_at(path: Path, cut: Cut, treatment: str) -> Cut:
    recording = Recording.from_file(path, recording_id=cut.id)
    whole = {"start": 0.0, "duration": recording.duration, "channel": 0}
    supervisions = [fastcopy(each, recording_id=cut.id, alignment=None, **whole) for each in cut.supervisions]
    custom = {**(cut.custom or {}), CLEANED: treatment}
    return MonoCut(cut.id, supervisions=supervisions, recording=recording, custom=custom, **whole)
