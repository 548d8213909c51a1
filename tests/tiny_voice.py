"""Tiny random voices of the default kind: with speaker vectors, pitch and a vocoder of their own."""

import string
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from tests import vowels
from tests.models.tiny import architecture, randomized
from tts_core.audio.config import MELS
from tts_core.audio.io import wav_bytes
from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.models.aligner import Aligner, AlignerArchitecture
from tts_core.models.f5.architecture import ALIGNED
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingDefaults
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.specs.f5 import AlignerSpec, F5Spec, StoredPrompt
from tts_core.specs.speakers import Speakers
from tts_core.specs.vocoder import StoredVocoder, VocoderSpec, with_own_vocoder
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

MEL = MELS["vocos"]
RELEASED = Path(__file__).parent / "released/format_1/bundles"
SPEAKERS = {"voice": {"ann": ""}, "duo": {"ann": "", "bob": ""}}
_FOLDER = TemporaryDirectory()


@cache
def bundle(name="voice"):
    """Returns the folder of one of `SPEAKERS`, or else of a released bundle. Tests must not change it."""
    if name not in SPEAKERS:
        return RELEASED / name
    write_bundle(folder := Path(_FOLDER.name, name), _random_voice(Speakers(SPEAKERS[name], "ann")))
    return folder


def with_named_prompts(prompts):
    """Returns a bundle without speaker vectors. `prompts` has each speaker's text and pitch, the default's first."""
    wavs = {name: wav_bytes(torch.tensor(vowels.speak(*each, False)), vowels.RATE) for name, each in prompts.items()}
    return _random_voice(None, [StoredPrompt(wavs[name], text, speaker=name) for name, (text, _) in prompts.items()])


def _random_voice(speakers, prompts=()):
    text = Tokenizer(TextConfig(lowercase=True), Vocabulary.build(string.ascii_lowercase + ".,?!"))
    size, num_speakers = len(text.vocabulary), len(speakers.names) if speakers else 0
    sizes = {"vocab_size": size, "depth": 1, "text_depth": 1, "heads": 2, "num_speakers": num_speakers}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = randomized(F5(architecture(**ALIGNED, **sizes, pitch=True)))
        aligner = AlignerSpec(AlignerArchitecture(size, dim=8, duration_depth=1), MEL, text)
        aligner = Bundle(aligner.blueprint(), randomized(Aligner(aligner.arch, text.vocabulary.tokens)).state_dict())
        vocoder = GuidedFitArchitecture(dim=16, num_layers=1, iterations=1)
        vocoder = StoredVocoder(VocoderSpec(vocoder, MEL), randomized(vocoder.build(MEL)).state_dict(), "random")
    model.mel_mean -= 2  # so that nothing clips
    model.harmonics.fill(MEL)
    if speakers:
        model.intonation.duration_head[-1].weight.data /= 10  # so that every token takes about 7 frames
    spec = F5Spec(model.arch, MEL, text, aligner=aligner, sampling=SamplingDefaults(1, 0.0, 0.5), speakers=speakers)
    for prompt in prompts:
        spec = spec.with_prompt(prompt)
    return with_own_vocoder(Bundle(spec.blueprint(), model.state_dict()), vocoder)
