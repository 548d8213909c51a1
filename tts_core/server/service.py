"""What both protocols share: the voices, the limits, and the thread that speaks."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.server.config import MAX_BREAK_S, ServeFlags
from tts_core.server.errors import Refusal
from tts_core.server.voices import ServedVoice, Voices
from tts_core.speaking.pipeline import SINGLE_ID, Stream


class Service:
    """All synthesis runs on one thread, since one request already keeps a device busy, and espeak is not reentrant.

    Each request queues one piece at a time. So requests take turns, and one that is abandoned leaves no work behind.
    """

    def __init__(self, voices: Voices, flags: ServeFlags) -> None:
        self.voices, self.flags, self.num_requests = voices, flags, 0
        self._thread = ThreadPoolExecutor(1, "tts-core-speaker")

    def warm_up(self) -> None:
        """Has each model speak once, so that one that cannot is reported now, and no client waits for lazy loading."""
        for name in self.voices.models:
            voice = self.voices.find(name)
            try:
                self._thread.submit(next, self.stream(voice).speak(voice.trial_text)).result()
            except UserError as error:
                raise UserError(f"{name} cannot speak: {error}") from error

    def stream(self, voice: ServedVoice, speed: float | None = None, seed: int | None = None) -> Stream:
        flags, config = self.flags, voice.pipeline.config
        pipeline = replace(voice.pipeline, config=replace(config, speed=config.speed * (speed or 1)))
        request = Request(SINGLE_ID, "", flags.prompt_audio, flags.prompt_text)
        return Stream(pipeline, request, flags.seed if seed is None else seed, MAX_BREAK_S)

    def check_length(self, num_chars: int) -> None:
        if num_chars > (limit := self.flags.max_text_chars):
            message = f"the text has {num_chars:,} characters, over this server's limit of {limit:,}: split it"
            raise Refusal(message, 413, "text_too_long", "input")

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Counts a request as running, or refuses it if too many are."""
        if self.num_requests >= self.flags.max_requests:
            message = f"the server is busy with {self.num_requests} requests: try again shortly"
            raise Refusal(message, 429, "rate_limit_exceeded")
        self.num_requests += 1
        try:
            yield
        finally:
            self.num_requests -= 1

    async def in_turns(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """Advances `chunks` on the speaking thread, one turn for each."""
        while (chunk := await asyncio.wrap_future(self._thread.submit(next, chunks, None))) is not None:
            yield chunk
