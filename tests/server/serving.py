"""A real server on loopback, in a thread of the test's process."""

import threading
import time
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

import tts_core
from tests.tiny_voice import bundle
from tts_core.base.flags import parse_flags
from tts_core.server.config import ServeFlags
from tts_core.server.running import Server

TEXT = "bad cab. dab a cab. add."
"""Three sentences, in the few letters that the released bundles know."""


def arguments(*args, models=("voice",)):
    named = [each for model in models for each in ("--model", bundle(model))]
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
def expected(text=TEXT, model="voice", **settings):
    """What the Python API says, which the server should say too."""
    pieces = tts_core.load(bundle(model), device="cpu").stream(text, num_steps=1, **settings)
    return torch.cat([piece.audio for piece in pieces]).numpy()


def assert_says(pcm, audio):
    np.testing.assert_allclose(np.frombuffer(pcm, "<i2") / 32768, audio, rtol=0, atol=1e-4)


class Gate:
    """Stands before synthesis, and lets a piece through only when the test does. So no test depends on timing."""

    def __init__(self, run_seeded):
        self._run_seeded, self._permits, self.texts = run_seeded, threading.Semaphore(0), []

    def __call__(self, synthesizer, requests, seed):
        self.texts.append(requests[0].text)
        assert self._permits.acquire(timeout=120)
        return self._run_seeded(synthesizer, requests, seed)

    def allow(self, count):
        self._permits.release(count)

    def open(self):
        self.allow(1000)
