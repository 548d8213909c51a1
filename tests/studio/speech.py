"""Real speech: prompts that Allison Smith recorded for Asterisk (CC BY-SA 3.0), from Debian's package."""

import io
import os
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr

RATE = 48000
PROMPTS = {
    "You are currently the only person in this conference.": "conf-onlyperson",
    "Please check the number and dial again.": "check-number-dial-again",
    "Your call cannot be completed as dialed.": "cannot-complete-as-dialed",
    "The conference will begin when the leader arrives.": "conf-waitforleader",
    "Please enter your password followed by the pound key.": "agent-pass",
}
TEXTS = list(PROMPTS)
_FOLDER = Path("/usr/share/asterisk/sounds/en_US_f_Allison")


def spoken(text, pause_s=0.5):
    """The prompt between two pauses, in a quiet room."""
    if not _FOLDER.is_dir():
        assert not os.environ.get("TTS_CORE_NEED_PROMPTS")
        pytest.skip("Debian's asterisk-core-sounds-en-g722 is not installed")
    with av.open(str(_FOLDER / f"{PROMPTS[text]}.g722"), format="g722") as file:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)]) / 65536
    return with_noise(np.pad(soxr.resample(samples, 16000, RATE), round(pause_s * RATE)), 1e-4)


def with_noise(samples, level):
    return samples + np.random.default_rng(0).normal(0, level, len(samples))


def wav(samples):
    soundfile.write(buffer := io.BytesIO(), samples.clip(-1, 1), RATE, "PCM_16", format="WAV")
    return buffer.getvalue()
