"""Speaking a text piece by piece, so that the first audio comes early and memory does not grow with the text."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tts_core.base.errors import UserError
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Piece, Request, Synthesizer
from tts_core.synthesizers.traits import traits_of
from tts_core.text.pieces import Cutter
from tts_core.text.script import Part

SINGLE_ID = "text"
"""The id of a request that is not part of a file. The request's random seed is derived from it."""


class Stream:
    """The speech of one text. `request` gives all but the text, and no work is done until a piece is asked for."""

    def __init__(self, synthesizer: Synthesizer, request: Request, seed: int, max_pause_s: float = math.inf) -> None:
        self._synthesizer, self._request, self._seed, self._max_pause_s = synthesizer, request, seed, max_pause_s
        if not (traits := traits_of(synthesizer)):
            raise UserError("this model speaks no text, so it cannot stream")
        self._check_text, self._cutter = traits.check_text, Cutter(traits.language or "en", lexicon=traits.lexicon)
        self._num_pieces = self._num_samples = 0

    def speak(self, text: str | Iterable[str]) -> Iterator[Piece]:
        if isinstance(text, str):
            yield from self.feed(text, is_last=True)
            return
        for fragment in text:
            yield from self.feed(fragment or "")  # a chat model's stream has None among its deltas
        yield from self.feed("", is_last=True)

    def feed(self, fragment: str, is_last: bool = False) -> Iterator[Piece]:
        """Yields the pieces that `fragment` completes."""
        yield from self.speak_parts(self._cutter.cut(fragment, is_last))

    def speak_parts(self, parts: Sequence[Part]) -> Iterator[Piece]:
        """Checks all the parts first, so that a fault in the last is not reported after the others were heard."""
        for part in parts:
            if max(part.pause_before_s or 0, part.pause_after_s or 0) > self._max_pause_s:
                raise UserError(f"a break may last {self._max_pause_s:g} s here: shorten that by {part.text[:40]!r}")
        for part in parts[1:]:
            self._check_text(part.request_text)
        for part in parts:
            yield self._piece(part)

    def _piece(self, part: Part) -> Piece:
        name = f"{self._request.id}-{self._num_pieces}" if self._num_pieces else self._request.id
        request = replace(self._request, id=name, text=part.request_text)
        [result] = synthesize_batch(self._synthesizer, [request], self._seed)
        start_s = self._num_samples / result.sample_rate
        self._num_pieces, self._num_samples = self._num_pieces + 1, self._num_samples + len(result.audio)
        return Piece.of(result, part.text, start_s)
