"""The features of a semantic teacher such as HuBERT: stored with the cuts, and batched with their audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from lhotse.array import Array
from lhotse.cut import Cut
from torch import Tensor

from tts_core.base.errors import UserError, first_line
from tts_core.data.audio_batch import AudioCollator
from tts_core.data.crops import first_frame
from tts_core.data.manifests import with_custom

TEACHER = "teacher_features"
"""The custom field of a cut: a Lhotse array of [frames, width], or [1, frames, width]."""
_TEACHER_NAME = "teacher"
_FRAME_TOLERANCE = 2  # HuBERT pads nothing, so it has one or two frames fewer than the codec


class TeacherBatch(NamedTuple):
    audio: Tensor
    """[batch, samples]"""
    num_samples: Tensor
    teacher: Tensor
    """[batch, frames, width], with one frame for each codec frame of the audio."""
    num_teacher_frames: Tensor


@dataclass(frozen=True)
class TeacherCollator:
    audio: AudioCollator
    width: int

    def __call__(self, cuts: Sequence[Cut]) -> TeacherBatch:
        """Returns the batch. A cut without teacher features gets zero teacher frames."""
        audio, num_samples = self.audio(cuts)
        hop = self.audio.hop_length
        teacher, lengths = torch.zeros(len(cuts), audio.shape[1] // hop, self.width), torch.zeros_like(num_samples)
        for index, cut in enumerate(cuts):
            if teacher_array(cut):
                frames = load_teacher(cut)[first_frame(cut) :][: (num_samples[index] / hop).ceil().long()]
                teacher[index, : len(frames)], lengths[index] = frames, len(frames)
        return TeacherBatch(audio, num_samples, teacher, lengths)


def with_teacher(cut: Cut, array: Array, name: str) -> Cut:
    return with_custom(cut, {TEACHER: array, _TEACHER_NAME: name})


def teacher_name(cut: Cut) -> str | None:
    """Returns the name of the cut's teacher.

    Most teachers' features have the same shape, so only this tells them apart.
    """
    return (cut.custom or {}).get(_TEACHER_NAME)


def teacher_array(cut: Cut) -> Array | None:
    return (cut.custom or {}).get(TEACHER)


def check_teacher(cut: Cut, frame_shift_s: float, width: int) -> None:
    """Raises a UserError if an uncropped cut's features are missing, or do not match its length or the codec.

    Only the manifest is read.
    """
    if not (array := teacher_array(cut)):
        raise UserError(f"cut {cut.id} has no teacher features: use the manifests that tts-core teacher-features wrote")
    found, wanted = array.shape[-2], round(cut.duration / frame_shift_s)
    if array.shape[-1] != width:
        raise UserError(
            f"cut {cut.id} has teacher features of width {array.shape[-1]}, and the model takes {width}: "
            "give all cuts the features of the model's own teacher"
        )
    if abs(found - wanted) > _FRAME_TOLERANCE:
        raise UserError(
            f"cut {cut.id} has {found} teacher frames, and its {cut.duration:.2f} s make {wanted} at the codec's "
            f"{1 / frame_shift_s:g} a second: its features are of other audio, or of a teacher with another rate"
        )


def load_teacher(cut: Cut) -> Tensor:
    """Returns the teacher features of the whole cut, [frames, width], even if `cut` is a crop."""
    array = cut.custom[TEACHER]
    try:
        features = torch.tensor(array.load().reshape(array.shape[-2:]), dtype=torch.float32)
    except Exception as error:  # each of Lhotse's readers raises its own exception type
        raise UserError(
            f"cannot read the teacher features of cut {cut.id} from {array.storage_path}: {first_line(error)}"
        ) from error
    if not features.isfinite().all():
        raise UserError(f"the teacher features of cut {cut.id} hold NaN or infinite values: make them again")
    return features
