"""The audio and mel spectrogram of a cut, computed or stored."""

import logging
import math
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from lhotse import Features, LilcomChunkyWriter
from lhotse.audio import get_audio_duration_mismatch_tolerance
from lhotse.augmentation import Resample
from lhotse.cut import Cut
from lhotse.cut.data import DataCut
from lhotse.utils import compute_num_frames, compute_num_samples, fastcopy
from torch import Tensor

from tts_core.audio.config import MELS, MelConfig, MelName
from tts_core.audio.mel import log_mel
from tts_core.audio.reading import mono, read_part
from tts_core.audio.resampling import resample_input
from tts_core.base.errors import UserError, first_line
from tts_core.base.files import atomic_path
from tts_core.data.config import ShardConfig
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.data.shards import Extract, extract_in_shards

# A cut's features record which mel they are. icefall's F5 recipe stores the BigVGAN mel as "MatchaFbank".
_TYPE_PREFIX = "tts-core-"
_MEL_OF_TYPE = {"MatchaFbank": MELS["bigvgan"], **{_TYPE_PREFIX + name: mel for name, mel in MELS.items()}}

log = logging.getLogger(__name__)


def cut_audio(cut: Cut, sample_rate: int, max_duration_s: float = math.inf) -> Tensor:
    """Returns the cut's audio as mono [samples], resampled straight from its file's rate to `sample_rate`."""
    if cut.duration > max_duration_s:
        raise UserError(f"cut {cut.id} lasts {cut.duration:.0f} s; the limit is {max_duration_s:g} s: split it")
    if not cut.has_recording:
        raise UserError(f"cut {cut.id} has no recording")
    try:
        samples, rate = _from_file(cut) if _is_part_of_a_file(cut) else _through_lhotse(_at_original_rate(cut))
    except Exception as error:  # each of Lhotse's audio back ends raises its own exception type
        source = cut.recording.sources[0].source
        raise UserError(f"cannot read the audio of cut {cut.id} from {source}: {_cause(source, error)}") from error
    if not samples.isfinite().all():
        raise UserError(f"the audio of cut {cut.id} holds NaN or infinite samples: mend it, or leave the cut out")
    samples = resample_input(samples, rate, sample_rate)
    return F.pad(samples, (0, compute_num_samples(cut.duration, sample_rate) - len(samples)))


def _at_original_rate(cut: Cut) -> Cut:
    """Returns the cut without its features, and without the resampling to their rate, if it has that."""
    match cut.recording.transforms if isinstance(cut, DataCut) and cut.has_recording else None:
        case [Resample(source_sampling_rate=rate)]:
            num_samples = compute_num_samples(cut.recording.duration, rate)
            recording = fastcopy(cut.recording, sampling_rate=rate, num_samples=num_samples, transforms=None)
            return fastcopy(cut, recording=recording, features=None)
    return cut


def _is_part_of_a_file(cut: Cut) -> bool:
    """Returns whether the cut's audio is one file's, at most resampled. Lhotse reads SPHERE with another program."""
    if not isinstance(cut, DataCut) or len(cut.recording.sources) != 1:
        return False
    source = cut.recording.sources[0]
    is_file = (
        source.type == "file" and Path(source.source).is_file() and not str(source.source).lower().endswith(".sph")
    )
    return is_file and all(isinstance(each, Resample) for each in cut.recording.transforms or [])


def _from_file(cut: Cut) -> tuple[Tensor, int]:
    """Gives what Lhotse would, but also reads M4A and video, and seeks quickly in a long file."""
    source = cut.recording.sources[0]
    samples, rate = read_part(Path(source.source), cut.start, cut.duration)
    if len(samples) / rate < cut.duration - get_audio_duration_mismatch_tolerance() or not len(samples):
        raise UserError(f"it ends before {cut.end:g} s")
    channels = cut.channel if isinstance(cut.channel, list) else [cut.channel]
    if channels != source.channels:
        samples = samples[:, [source.channels.index(channel) for channel in channels]]
    return torch.from_numpy(mono(samples)), rate


def _through_lhotse(cut: Cut) -> tuple[Tensor, int]:
    return torch.from_numpy(cut.load_audio()).mean(dim=0), cut.sampling_rate


def num_frames(duration_s: float, mel: MelConfig) -> int:
    """Returns Lhotse's number of frames for a duration, which can differ by one from that of `log_mel`."""
    return compute_num_frames(duration_s, mel.frame_shift_s, mel.sample_rate)


def stored_mel(cut: Cut) -> MelConfig | None:
    """Returns the mel config of the cut's stored features, or None if it has none of a known type."""
    mel = _MEL_OF_TYPE.get(cut.features.type) if cut.has_features else None
    return mel if mel and (cut.num_features, cut.sampling_rate) == (mel.num_mels, mel.sample_rate) else None


def cut_mel(cut: Cut, mel: MelConfig, on_the_fly: bool = False) -> Tensor:
    """Returns the cut's mel, [frames, mels]. The last frame is dropped or repeated to match Lhotse's frame count."""
    frames = log_mel(cut_audio(cut, mel.sample_rate), mel) if on_the_fly else _load_stored(cut, mel)
    return frames[torch.arange(num_frames(cut.duration, mel)).clamp(max=len(frames) - 1)]


def choose_mel(name: MelName | None, cut: Cut) -> MelConfig:
    """Returns the mel config for a new model: the named one, or else that of the stored features, or else Vocos's."""
    return MELS[name] if name else stored_mel(cut) or MELS["vocos"]


def mel_statistics(cuts: Iterable[Cut], mel: MelConfig, on_the_fly: bool) -> tuple[Tensor, Tensor]:
    """Returns the mean of each mel bin, [mels], and one global standard deviation."""
    frames = torch.cat([cut_mel(cut, mel, on_the_fly) for cut in cuts])
    mean = frames.mean(dim=0)
    return mean, (frames - mean).std()


def _load_stored(cut: Cut, mel: MelConfig) -> Tensor:
    if stored_mel(cut) != mel:
        found = f"features of type {cut.features.type}" if cut.has_features else "no stored features"
        raise UserError(
            f"cut {cut.id} has {found}, and the model needs the {mel.name} mel: "
            f"run ./prepare.sh --mel {mel.name}, or train with --on-the-fly-feats True"
        )
    try:
        return torch.from_numpy(cut.features.load(start=cut.start, duration=cut.duration))
    except Exception as error:  # lilcom raises several kinds
        source = cut.features.storage_path
        raise UserError(f"cannot read the features of cut {cut.id} from {source}: {_cause(source, error)}") from error


def _cause(source: object, error: Exception) -> str:
    is_gone = isinstance(source, str) and source.startswith("/") and not Path(source).exists()
    return "it does not exist. If files have moved, run ./prepare.sh again" if is_gone else first_line(error)


def store_features(source: Path, target: Path, mel: MelConfig, num_jobs: int) -> None:
    """Writes the cuts of `source` to `target`, with their mels stored in one archive per shard."""
    extract_in_shards(source, target, partial(_mel_extractor, mel), repr(mel), ShardConfig(num_jobs, "cpu"))
    for kept in filter(Path.is_file, (target.with_name(f"{name}_{target.name}") for name in MELS)):
        if read_cuts(kept).sources_digest() != read_cuts(source).sources_digest():
            kept.unlink(missing_ok=True)
            log.info("Deleted %s, which lists the corpus as it was before", kept)


def mel_of_manifest(path: Path) -> MelConfig | None:
    """Returns the mel that a manifest's first cut has stored, or None if there is no such manifest, cut or mel."""
    with suppress(UserError, StopIteration):
        return stored_mel(next(iter(read_cuts(path))))
    return None


def keep_other_mels(folder: Path, mel: MelConfig) -> None:
    """Copies the folder's manifests of another mel to MEL_cuts_SPLIT.jsonl.gz, for the runs that still need them."""
    for split in SPLITS:
        old = mel_of_manifest(path := manifest_path(folder, split))
        if old and old != mel:
            with atomic_path(kept := manifest_path(folder, split, old.name)) as copy:
                shutil.copyfile(path, copy)
            log.info("The cuts with the %s mel stay in %s, for the runs that have that mel", old.name, kept)


def _mel_extractor(mel: MelConfig, _device: torch.device) -> Extract:
    def extract(cuts: list[Cut], archive: Path) -> Iterator[Cut]:
        return with_mels(((cut, cut_mel(cut, mel, on_the_fly=True)) for cut in cuts), mel, archive)

    return extract


def with_mels(mels: Iterable[tuple[Cut, Tensor]], mel: MelConfig, archive: Path) -> Iterator[Cut]:
    """Yields each cut with its mel [frames, mels] attached as features.

    The mels are stored in `archive`.lca, which exists only once the iterator is exhausted.
    """
    archive = archive.with_suffix(".lca")
    with atomic_path(archive) as temporary, LilcomChunkyWriter(temporary) as writer:
        for cut, frames in mels:
            features = Features(
                type=_TYPE_PREFIX + mel.name,
                num_frames=len(frames),
                num_features=mel.num_mels,
                frame_shift=mel.frame_shift_s,
                sampling_rate=mel.sample_rate,
                start=cut.start,
                duration=cut.duration,
                storage_type=writer.name,
                storage_path=str(archive),
                storage_key=writer.write(cut.id, frames.numpy()),
                recording_id=cut.recording_id,
                channels=cut.channel,
            )
            resampled = cut if cut.sampling_rate == mel.sample_rate else cut.resample(mel.sample_rate)
            yield fastcopy(resampled, features=features)


TEACHER_FORCED = "teacher_forced"
"""The custom field that marks a cut whose features were predicted by an acoustic model."""


def is_teacher_forced(cut: Cut) -> bool:
    return bool((cut.custom or {}).get(TEACHER_FORCED))
