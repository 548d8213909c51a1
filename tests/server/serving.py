"""A real server on loopback, in a thread of the test's process."""

import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import torch

import tts_core
from tts_core.base.flags import parse_flags
from tts_core.server.config import ServeFlags
from tts_core.server.running import Server

BUNDLES = Path(__file__).parents[1] / "released/format_1/bundles"
TEXT = "bad cab. dab a cab. add."
"""Three sentences, in the few letters that those bundles know."""


def arguments(*args, models=("f5_aligned",)):
    named = [each for model in models for each in ("--model", BUNDLES / model)]
    quick = ("--port", 0, "--wyoming-port", 0, "--language", "en", "--device", "cpu", "--num-steps", 1)
    return [*map(str, (*named, *quick, *args))]


@contextmanager
def serving(*args, **models):
    server = Server(parse_flags(ServeFlags, args=arguments(*args, **models)))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        wait_until(lambda: server.started)
        yield server
    finally:
        server.should_exit = True
        thread.join()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@cache
def expected(text=TEXT, model="f5_aligned", **settings):
    """What the Python API says, which the server should say too."""
    pieces = tts_core.load(BUNDLES / model, device="cpu").stream(text, num_steps=1, **settings)
    return torch.cat([piece.audio for piece in pieces]).numpy()


def assert_says(pcm, audio):
    np.testing.assert_allclose(np.frombuffer(pcm, "<i2") / 32768, audio, rtol=0, atol=1e-4)


class Gate:
    """Stands before synthesis, and lets a piece through only when the test does. So no test depends on timing."""

    def __init__(self, synthesize_batch):
        self._synthesize_batch, self._permits, self.texts = synthesize_batch, threading.Semaphore(0), []

    def __call__(self, synthesizer, requests, seed):
        self.texts.append(requests[0].text)
        assert self._permits.acquire(timeout=120)
        return self._synthesize_batch(synthesizer, requests, seed)

    def allow(self, count):
        self._permits.release(count)

    def open(self):
        self.allow(1000)
