"""Tiny random voices, and their exports."""

import json
from typing import NamedTuple

import numpy as np
import soundfile
import torch

import tts_core
from tests import tones, vowels
from tests.models.tiny import architecture, randomized
from tests.shared import made_once, shared_folder
from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.data.digits import load_piper_voice
from tts_core.models.aligner import Aligner, AlignerArchitecture
from tts_core.models.f5.architecture import ALIGNED
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingDefaults
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.models.vocos import VocosArchitecture
from tts_core.onnx_export.export import MAX_MEL_DISTANCE
from tts_core.specs.f5 import AlignerSpec, F5Spec
from tts_core.specs.vocoder import StoredVocoder, VocoderSpec, with_own_vocoder
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

MEL = MELS["vocos"]
PROMPT_TEXT = "oia soa aio."
TEXTS = {"char": "Мой ёж, a café Йод?", "espeak": "Will it rain, or is the sky clear?"}
"""Each is one sentence. The first has capitals, and letters that Piper takes apart."""


def tiny_bundle(frontend="char", pitch=True, vocoder=None):
    text = Tokenizer(TextConfig(frontend, lowercase=frontend == "char"), Vocabulary.build([]))
    seen = f"{TEXTS.get(frontend, '')} {PROMPT_TEXT}"
    text = text.with_vocabulary(Vocabulary.build(text.needed_tokens(seen)))
    torch.manual_seed(0)
    sizes = {"vocab_size": len(text.vocabulary), "depth": 1, "text_depth": 1, "heads": 2}
    model = randomized(F5(architecture(**ALIGNED, **sizes, pitch=pitch)))
    model.mel_mean -= 2  # so that nothing clips
    if pitch:
        model.harmonics.fill(MEL)
    aligner = AlignerSpec(AlignerArchitecture(len(text.vocabulary), dim=8, duration_depth=1), MEL, text)
    aligner = Bundle(aligner.blueprint(), randomized(Aligner(aligner.arch, text.vocabulary.tokens)).state_dict())
    spec = F5Spec(model.arch, MEL, text, aligner=aligner, sampling=SamplingDefaults(1, 1.0, 0.5))
    bundle = Bundle(spec.blueprint(), model.state_dict())
    if vocoder:
        stored = StoredVocoder(VocoderSpec(vocoder, MEL), randomized(vocoder.build(MEL)).state_dict(), "random")
        bundle = with_own_vocoder(bundle, stored)
    return bundle


class Exported(NamedTuple):
    folder: object
    text: str
    keywords: dict
    """What makes `synthesize` speak as the export does."""

    @classmethod
    def shared(cls, tmp_path_factory, frontend):
        """Of characters: with pitch, a prompt and guided fitting. Of phonemes: with neither, Vocos and two steps."""
        folder = shared_folder(tmp_path_factory) / f"onnx-{frontend}"
        keywords = {"prompt_audio": folder / "prompt.wav", "prompt_text": PROMPT_TEXT, "pitch": 2}
        vocoder = GuidedFitArchitecture(dim=16, num_layers=1, iterations=1)
        if frontend == "espeak":
            keywords, vocoder = {"num_steps": 2, "cfg_strength": 0}, VocosArchitecture(8, 8, 1)

        def make(folder):
            soundfile.write(folder / "prompt.wav", vowels.speak(PROMPT_TEXT, 220, False), vowels.RATE)
            write_bundle(folder / "bundle", tiny_bundle(frontend, frontend == "char", vocoder))
            flags = [part for name, value in keywords.items() for part in (f"--{name}", value)]
            flags += ["--language", "ru"] * (frontend == "char")
            tones.command("export-onnx", "--model", folder / "bundle", "--output", folder / "voice.onnx", *flags)

        return cls(made_once(folder, make), TEXTS[frontend], keywords)

    @property
    def config(self):
        return json.loads((self.folder / "voice.onnx.json").read_text("utf-8"))

    def piper(self):
        return load_piper_voice(self.folder / "voice.onnx", self.folder / "voice.onnx.json")

    def in_pytorch(self, text=None, **keywords):
        voice = tts_core.load(self.folder / "bundle", device="cpu")
        return voice.synthesize(text or self.text, **{"noise_scale": 0, **self.keywords, **keywords}).audio


def mel_distance(first, second):
    first, second = (log_mel(torch.tensor(np.asarray(each), dtype=torch.float32), MEL) for each in (first, second))
    return float((first - second).abs().mean())


def assert_same_speech(actual, expected):
    assert len(actual) == len(expected) and expected.abs().max() > 0.01
    assert mel_distance(actual, expected) < MAX_MEL_DISTANCE / 5
