"""From the parts of a request's text to the model's jobs, each with its own speaker, prosody and seed."""

from dataclasses import replace
from typing import NamedTuple

from tts_core.base.seeds import derive_seed
from tts_core.infer.request import Request
from tts_core.synthesizers.config import MAX_PITCH_SHIFT, SPEED_RANGE, SpeakConfig
from tts_core.synthesizers.model import Model
from tts_core.text.emphasis import emphasis_of_words
from tts_core.text.markup.spans import Part
from tts_core.text.reader import Reader


class Job(NamedTuple):
    """A part of a request, as the model gets it."""

    part: Part
    request: Request
    config: SpeakConfig
    seed: int
    is_first: bool
    min_end_s: float = 0.0
    """Silence is added up to this time, to make up for the model's own that pauses replaced."""


class Director:
    """Makes the jobs of one request. `seed` is that of its noise, which its first part keeps."""

    def __init__(self, model: Model, config: SpeakConfig, request: Request, seed: int) -> None:
        self._model, self._config, self._request, self._seed = model, config, request, seed
        self._readers: dict[str | None, Reader] = {}

    def reader(self, speaker: str | None = None) -> Reader:
        """Returns the reader of the request's speaker, or of one whom its SSML names. An unknown name is refused."""
        if speaker not in self._readers:
            self._readers[speaker] = self._model.reader(*self._spoken_by(speaker))
        return self._readers[speaker]

    def job(self, part: Part, number: int, duration_s: float | None = None) -> Job:
        prosody, reader = part.prosody, self.reader(part.prosody.speaker)
        config, request = self._spoken_by(prosody.speaker)
        request = replace(request, text=part.spoken, duration_s=duration_s)

        def follows(setting: str, markup: str, reason: str) -> bool:
            if not (does := setting in self._model.abilities.reads):
                reader.warn(f"this model {reason}, so SSML's <{markup}> has no effect")
            return does

        if prosody.rate != 1 and follows("speed", "prosody rate", "sets its own pace"):
            config = replace(config, speed=min(max(config.speed * prosody.rate, SPEED_RANGE[0]), SPEED_RANGE[1]))
        if prosody.pitch and follows("pitch", "prosody pitch", "was not trained with pitch"):
            config = replace(config, pitch=min(max(config.pitch + prosody.pitch, -MAX_PITCH_SHIFT), MAX_PITCH_SHIFT))
        if prosody.range != 1 and follows("pitch_range", "prosody range", "was not trained with pitch"):
            request = replace(request, pitch_range=prosody.range)
        if part.has_emphasis and follows("emphasis", "emphasis", "is not an aligned F5"):
            request = replace(request, emphasis=emphasis_of_words(part, reader))
        return Job(part, request, config, derive_seed(self._seed, number) if number else self._seed, not number)

    def _spoken_by(self, speaker: str | None) -> tuple[SpeakConfig, Request]:
        """A speaker whom the text names takes the place of the request's own, and of its prompt."""
        if speaker is None:
            return self._config, self._request
        if not self._model.abilities.has_names:  # the SSML of some services always has the element
            self.reader().warn("this model has no named speakers, so SSML's <voice> has no effect")
            return self._config, self._request
        self._model.abilities.check(config := replace(self._config, speaker=speaker))
        return config, self._request.without_prompt()
