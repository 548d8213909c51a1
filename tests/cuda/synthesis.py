"""Every synthesizer on a given device, against itself on the CPU in float32."""

from tests.cuda.comparing import CPU, difference, flat
from tests.cuda.inputs import SPOKEN
from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Request
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.speech_lm.config import LmSampling
from tts_core.speaking.pipeline import Pipeline
from tts_core.synthesizers.config import SpeakConfig

TEXTS = ("bad cab.", "a big jade head.")


def _prompted(recording):
    return [Request(text, text, recording, SPOKEN) for text in TEXTS]


def _converted(recording):
    return [Request("prompted", "", recording, source_audio=recording), Request("default", "", source_audio=recording)]


def _resynthesized(recording):
    return [Request("one", "", reference_audio=recording)]


SYNTHESIZERS = {
    "f5-aligned": _prompted,
    "f5-pitch": _prompted,
    "f5-padded": _prompted,
    "f5-token": _converted,
    "llm-f5": _prompted,
    "tacotron": lambda _recording: [Request(text, text) for text in TEXTS],
    "vocos": _resynthesized,
    "bigvgan": _resynthesized,
    "codec": _resynthesized,
    "guided-fit": _resynthesized,
    "mel-fit": _prompted,
}
"""The requests for each of the inputs' bundles, given a recording."""

RESYNTHESIZERS = ("vocos", "bigvgan", "codec", "guided-fit")
"""These always run in float32."""
CASES = [
    *((name, "float32" if name in (*RESYNTHESIZERS, "mel-fit") else "bfloat16") for name in SYNTHESIZERS),
    *((name, "float16") for name in SYNTHESIZERS if name.startswith("f5")),
]

MEL_TOLERANCE = {"float32": 2e-3, "float16": 5e-3, "bfloat16": 4e-2}
WAVEFORM_TOLERANCE = {"float32": 2e-2, "float16": 5e-2, "bfloat16": 2e-1}
TOKEN_TOLERANCE = {"float32": 0.05, "float16": 0.1, "bfloat16": 0.25}
"""A draw that falls close to a boundary gives another token."""
GRIFFIN_LIM_TOLERANCE = 0.05
"""Of the log-mel of its output: rounding can send its phases elsewhere."""
FITTING = ("mel-fit", "guided-fit")
"""These are also compared by that log-mel, since a little rounding in the pitch moves the pulses."""


def speech(name, inputs, _folder, device, dtype):
    actual, expected = _speak(name, inputs, device, dtype), _speak(name, inputs, CPU, "float32")
    found = []

    def compare(part, of, tolerance):
        found.append(difference(part, flat(map(of, actual)), flat(map(of, expected)), tolerance))

    assert all(each.audio.device == CPU and each.audio.isfinite().all() for each in actual)
    if name == "llm-f5":
        compare("tokens", lambda result: result.arrays["tokens"], TOKEN_TOLERANCE[dtype])
        if found[-1].error:  # other tokens are other speech
            return found
    if name in RESYNTHESIZERS:
        compare(
            "Griffin-Lim", lambda each: log_mel(each.companions["griffin-lim"], MELS["vocos"]), GRIFFIN_LIM_TOLERANCE
        )
    else:
        compare("mel", lambda result: result.arrays["mel"], MEL_TOLERANCE[dtype])
    if name in FITTING:
        compare("output's mel", lambda result: log_mel(result.audio, MELS["vocos"]), GRIFFIN_LIM_TOLERANCE)
    else:
        compare("waveform", lambda result: result.audio, WAVEFORM_TOLERANCE[dtype])
    return found


def _speak(name, inputs, device, dtype):
    vocoder = None if name in RESYNTHESIZERS else name if name == "mel-fit" else str(inputs.bundle("vocos"))
    quick = {"sampling": SamplingConfig(num_steps=3), "lm": LmSampling(top_k=3, max_new_tokens=16)}
    config = SpeakConfig(vocoder=vocoder, dtype=dtype, compile=False, **quick)
    synthesizer = Pipeline.load(inputs.bundle(name), config, device)
    return synthesize_batch(synthesizer, SYNTHESIZERS[name](inputs.recording), seed=0)
