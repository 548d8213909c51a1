"""Finding a corpus's speakers, and giving each a vector to start from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tts_core.checkpoint.weights import Weights
from tts_core.data.config import DataConfig
from tts_core.data.manifests import language_of, speaker_of
from tts_core.data.pitch import stored_pitch
from tts_core.models.f5.architecture import ANY_SPEAKER
from tts_core.models.f5.intonation import typical_range
from tts_core.specs.speakers import UNNAMED, Speakers
from tts_core.text.tokenizer import Tokenizer

_RANGES = "intonation.corpus_range"
_TABLES = ("transformer.speaker_embed.weight", "intonation.speaker_embed.0.weight", _RANGES)
_CUTS_TO_MEASURE = 40
_NAMESAKE_SEMITONES = 3  # further off than this, an old speaker of the same name is someone else


class Cast(NamedTuple):
    speakers: Speakers
    pitch_ranges: Tensor
    """[rows, 2], with that of the whole corpus in the row of any speaker."""
    kept: tuple[str, ...] = ()
    """Those of the speakers that only the pretrained model knows."""


def cast_of(data: DataConfig, tokenizer: Tokenizer) -> Cast:
    """Returns the training set's speakers, each with the language of most of their speech."""
    seconds: dict[str, Counter[str]] = defaultdict(Counter)
    pitches: dict[str, list[Tensor]] = defaultdict(list)
    for cut in filter(data.keeps, data.cuts("train")):
        name, language = speaker_of(cut) or UNNAMED, language_of(cut)
        seconds[name][language if language and tokenizer.in_language(language) != tokenizer else ""] += cut.duration
        if len(pitches[name]) < _CUTS_TO_MEASURE:
            pitches[name].append(stored_pitch(cut))
    languages = {name: counts.most_common(1)[0][0] for name, counts in seconds.items()}
    speakers = Speakers(languages, default=max(sorted(seconds), key=lambda name: seconds[name].total()))
    ranges = [typical_range(pitches[name]) for name in speakers.names]
    overall = torch.stack([each for each in ranges if each is not None] or [torch.tensor([88.0, 3.0])]).median(0).values
    return Cast(speakers, torch.stack([overall if each is None else each for each in (None, *ranges)]))


def with_kept(cast: Cast, old: Speakers, weights: Weights) -> Cast:
    """Adds the pretrained model's speakers that the corpus lacks. The default stays one of the corpus."""
    if not (kept := old.kept_beside(cast.speakers.names)):
        return cast
    speakers = Speakers({**old.languages, **cast.speakers.languages}, cast.speakers.default)
    ranges = [
        weights[_RANGES][old.row_of(name)].float() if name in kept else cast.pitch_ranges[cast.speakers.row_of(name)]
        for name in speakers.names
    ]
    return Cast(speakers, torch.stack([cast.pitch_ranges[ANY_SPEAKER], *ranges]), kept)


def with_cast(weights: Weights, old: Speakers, cast: Cast) -> Weights:
    """Returns `weights` for the new speakers. Each starts as the old one of the nearest pitch, or of the same name."""
    distances = (cast.pitch_ranges[1:, :1] - weights[_RANGES][1:, 0]).abs()
    is_namesake = torch.tensor([[new == name for name in old.names] for new in cast.speakers.names])
    return with_speaker_rows(weights, ((distances - _NAMESAKE_SEMITONES * is_namesake).argmin(dim=1) + 1).tolist())


def with_speaker_rows(weights: Weights, rows: Sequence[int]) -> Weights:
    return weights | {name: weights[name][[ANY_SPEAKER, *rows]] for name in _TABLES}
