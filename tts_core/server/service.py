"""What both protocols share: the voices, the limits, and the thread that speaks."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from tts_core.base.errors import UserError
from tts_core.infer.request import SINGLE_ID, Request
from tts_core.server.config import ServeFlags
from tts_core.server.errors import Refusal
from tts_core.server.utterance import Utterance
from tts_core.server.voices import ServedVoice, Voices
from tts_core.speaking.pipeline import Stream


class Service:
    """All synthesis runs on one thread, since one request already keeps a device busy, and espeak is not reentrant.

    Each request queues one piece at a time. So requests take turns, and one that is abandoned leaves no work behind.
    """

    def __init__(self, voices: Voices, flags: ServeFlags) -> None:
        self.voices, self.flags, self.num_requests = voices, flags, 0
        self._request = Request(SINGLE_ID, "", flags.prompt_audio, flags.prompt_text)
        self._thread = ThreadPoolExecutor(1, "tts-core-speaker")

    def warm_up(self) -> None:
        """Has each model speak once, so that one that cannot is reported now, and no client waits for lazy loading."""
        for name in self.voices.models:
            voice = self.voices.find(name)
            try:
                pieces = Stream(voice.pipeline, self._request, self.flags.seed).speak(voice.trial_text)
                self._thread.submit(next, pieces).result()
            except UserError as error:
                raise UserError(f"{name} cannot speak: {error}") from error

    def utterance(self, voice: ServedVoice, speed: float | None = None, seed: int | None = None) -> Utterance:
        config = voice.pipeline.config
        pipeline = replace(voice.pipeline, config=replace(config, speed=config.speed * (speed or 1)))
        request = self._request.without_prompt() if voice.speaker else self._request  # it stands in for the default
        return Utterance(pipeline, request, self.flags.seed if seed is None else seed)

    def check_length(self, num_chars: int) -> None:
        if num_chars > (limit := self.flags.max_text_chars):
            message = f"the text has {num_chars:,} characters, over this server's limit of {limit:,}: split it"
            raise Refusal(message, 413, "text_too_long", "input")

    def check_room(self) -> None:
        if self.num_requests >= self.flags.max_requests:
            message = f"the server is busy with {self.num_requests} requests: try again shortly"
            raise Refusal(message, 429, "rate_limit_exceeded")

    @contextmanager
    def counted(self) -> Iterator[None]:
        """Counts a request as running. A stream that is waiting for its text is not."""
        self.num_requests += 1
        try:
            yield
        finally:
            self.num_requests -= 1

    async def in_turns(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Advances `chunks` on the speaking thread, one turn for each."""
        while (chunk := await asyncio.wrap_future(self._thread.submit(next, chunks, None))) is not None:
            yield chunk
