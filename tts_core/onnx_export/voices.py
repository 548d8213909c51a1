"""What tells the speakers of one graph apart, in tables from which the runtimes' `sid` picks a row."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.models.f5.intonation import Intonation
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.f5.timing import TextPrompt, as_text
from tts_core.text.vocabulary import SPACE


class Voice(NamedTuple):
    row: int
    """That of its speaker vector."""
    prompt: TextPrompt | None


class Column:
    """A tensor for each voice. Their lengths may differ."""

    def __init__(self, items: Sequence[Tensor]) -> None:
        self._padded = pad_sequence(list(items), batch_first=True)
        self._lengths = torch.tensor([len(each) for each in items])

    def __getitem__(self, sid: Tensor) -> Tensor:
        return self._padded[sid][0][: self._lengths[sid][0]]


class VoiceTable:
    """Each member is indexed by `sid` [1]. Either all the voices have a prompt, or none has."""

    def __init__(self, voices: Sequence[Voice], spec: F5Spec, intonation: Intonation | None) -> None:
        self.rows = torch.tensor([voice.row for voice in voices])
        self.gains = torch.tensor([voice.prompt.gain if voice.prompt else 1.0 for voice in voices])
        self.tempos = torch.tensor([voice.prompt.tempo if voice.prompt else 1.0 for voice in voices])
        if intonation:
            ranges = [
                intonation.range_for(as_text(spec, [SPACE], row), prompt.pitch if prompt else None)
                for row, prompt in voices
            ]
            self.pitch_levels, self.pitch_spreads = map(torch.tensor, zip(*ranges, strict=True))
        prompts = [voice.prompt for voice in voices if voice.prompt]
        self.has_prompts = bool(prompts)
        if prompts:
            self.mels = Column([each.mel for each in prompts])
            self.ids = Column([torch.tensor(spec.tokenizer.vocabulary.ids(each.text.tokens)) for each in prompts])
            self.durations = Column([each.durations for each in prompts if each.durations is not None])
        if prompts and intonation:
            self.pitches = Column([each.pitch for each in prompts if each.pitch is not None])
