"""The voice that outputs should have, known from recordings of other sentences."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from tts_core.base.errors import UserError
from tts_core.data.splits import in_turns
from tts_core.evaluate.acoustics import AcousticMeter, Acoustics, similarity
from tts_core.runtime.progress import with_progress

_MAX_RECORDINGS, _MAX_SEARCHED = 100, 10_000


@dataclass(frozen=True)
class TargetVoice:
    speaker: str | None
    recordings: Sequence[Acoustics]
    digest: str
    """The same for the same recordings, wherever they are kept."""

    @property
    def embedding(self) -> list[float] | None:
        return mean_embedding(self.recordings)

    def own_scores(self) -> list[dict[str, Any]]:
        """Returns each recording's pitch spread, and its similarity to the others."""
        return [
            {
                "pitch_spread": each.pitch_spread,
                "voice_similarity": similarity(
                    each.embedding, mean_embedding(other for other in self.recordings if other is not each)
                ),
            }
            for each in self.recordings
        ]


def mean_embedding(measured: Iterable[Acoustics]) -> list[float] | None:
    embeddings = [each.embedding for each in measured if each.embedding is not None]
    return F.normalize(torch.tensor(embeddings)).mean(dim=0).tolist() if embeddings else None


def read_target_voices(path: Path, meter: AcousticMeter, wanted: Collection[str] = ()) -> list[TargetVoice]:
    """Measures the first recordings of a cutset, and returns a voice for each speaker among them.

    If it has any of the `wanted` speakers, those come first, and take turns.
    """
    from tts_core.data.features import cut_audio  # Lhotse is slow to import, and other scoring needs none
    from tts_core.data.manifests import read_cuts, speaker_of

    recorded = (cut for cut in read_cuts(path) if cut.has_recording)
    cuts = list(islice(recorded, _MAX_SEARCHED if wanted else _MAX_RECORDINGS))
    named = in_turns((cut for cut in cuts if speaker_of(cut) in wanted), speaker_of)
    cuts = [*named, *(cut for cut in cuts if speaker_of(cut) not in wanted)][:_MAX_RECORDINGS]
    if not cuts:
        raise UserError(f"{path} holds no recordings: give --recordings a cutset of the speaker's")
    by_speaker, digest = defaultdict(list), hashlib.sha256()
    for cut in with_progress(cuts, len(cuts), "recordings", "Measuring the speaker"):
        by_speaker[speaker_of(cut)].append(meter.measure_voice(cut_audio(cut, meter.sample_rate)))
        digest.update(repr((cut.id, cut.duration, (cut.custom or {}).get("audio_crc32"))).encode())
    return [TargetVoice(speaker, own, digest.hexdigest()) for speaker, own in by_speaker.items()]


def voice_for(speaker: str | None, voices: Sequence[TargetVoice], outputs: Iterable[Acoustics]) -> TargetVoice:
    """Returns the voice of that name, or else the nearest to all of that speaker's `outputs`.

    One voice serves for them all, so that a model cannot gain by wavering between speakers.
    """
    heard = mean_embedding(outputs)
    named = [voice for voice in voices if speaker and voice.speaker == speaker]
    return max(named or voices, key=lambda voice: similarity(voice.embedding, heard) or 0)
