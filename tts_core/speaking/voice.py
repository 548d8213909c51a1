"""`Voice`, the Python API of a loaded model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts_core.base.errors import UserError
from tts_core.infer.request import SINGLE_ID, Piece, Request, Result
from tts_core.speaking.joining import joined
from tts_core.speaking.pipeline import Pipeline, Stream
from tts_core.speaking.unused import warn_of_unused

if TYPE_CHECKING:
    from tts_core.synthesizers.f5.editor import EditResult


class Voice:
    """A loaded model, as returned by `tts_core.load`.

    Its methods' keywords are `prompt_audio`, `prompt_text`, `prompt_tokens`, and the flags of `SpeakConfig`.
    """

    def __init__(self, pipeline: Pipeline, batch_size: int = 1) -> None:
        self._pipeline, self._batch_size = pipeline, batch_size

    @property
    def speakers(self) -> list[str]:
        """The names that `speaker` and SSML's voice element take."""
        return list(self._pipeline.model.abilities.speakers)

    def synthesize(self, text: str, *, duration: float | None = None, seed: int = 0, **keywords: Any) -> Result:
        """Synthesizes `text`, like `tts-core synthesize --text`."""
        return self._whole(*self._prepared(Request(SINGLE_ID, text, duration_s=duration), seed, **keywords), seed)

    def stream(self, text: str | Iterable[str], *, seed: int = 0, **keywords: Any) -> Iterator[Piece]:
        """Yields the speech sentence by sentence, the first piece short. `text` may come in fragments of any size."""
        if "duration" in keywords:
            raise UserError("a stream has no duration, since its end is not known: give speed instead")
        return Stream(*self._prepared(Request(SINGLE_ID, ""), seed, **keywords), seed).speak(text)

    def convert(self, source_audio: str | Path, *, seed: int = 0, **keywords: Any) -> Result:
        """Converts `source_audio` to the prompt's voice, like `tts-core synthesize --source-audio`."""
        request = Request(SINGLE_ID, "", source_audio=Path(source_audio))
        return self._whole(*self._prepared(request, seed, **keywords), seed)

    def edit(
        self, audio: str | Path, text: str, new_text: str, *, seed: int = 0, check_fit: bool = True, **settings: Any
    ) -> "EditResult":
        """Makes the recording `audio`, which says `text`, say `new_text`, like `tts-core edit`."""
        from tts_core.synthesizers.f5.editor import F5Editor

        pipeline = replace(self._pipeline, config=self._pipeline.config.with_keywords(settings))
        return F5Editor.of(pipeline.model, pipeline.config, check_fit).edit(Path(audio), text, new_text, seed)

    def resynthesize(self, audio: str | Path) -> Result:
        """Passes a recording through the vocoder or codec."""
        if not self._pipeline.model.abilities.resynthesizes:
            raise UserError("this model speaks text: use synthesize")
        return self._whole(self._pipeline, Request(SINGLE_ID, "", reference_audio=Path(audio)), seed=0)

    def _whole(self, pipeline: Pipeline, request: Request, seed: int) -> Result:
        return joined(pipeline.speak(pipeline.plan(request, seed), self._batch_size))

    def _prepared(self, request: Request, seed: int, **keywords: Any) -> tuple[Pipeline, Request]:
        if self._pipeline.model.abilities.resynthesizes:
            raise UserError("this model speaks no text: use resynthesize, or give it to another as its vocoder")
        audio, text, tokens = (keywords.pop(f"prompt_{name}", None) for name in ("audio", "text", "tokens"))
        audio, tokens = None if audio is None else Path(audio), None if tokens is None else tuple(map(int, tokens))
        request = replace(request, prompt_audio=audio, prompt_text=text, prompt_tokens=tokens)
        pipeline = replace(self._pipeline, config=self._pipeline.config.with_keywords(keywords))
        warn_of_unused(pipeline, [request], request, seed)
        return pipeline, request
