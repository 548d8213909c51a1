"""Judging what the microphone gives, by preparation's measures and by the base's aligner, and saving the takes."""

import io
from dataclasses import replace
from functools import cache
from itertools import count

import torch
from torch import Tensor

from tts_core.audio.activity import speech_range
from tts_core.audio.condition import VERY_NOISY_DB, measure_condition
from tts_core.audio.io import decode_audio
from tts_core.audio.mel import log_mel
from tts_core.audio.reading import open_sound
from tts_core.audio.resampling import resample_input
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path
from tts_core.checkpoint.bundle import read_bundle
from tts_core.models.aligner import Aligner
from tts_core.pretrained.shipped import BASE
from tts_core.specs.f5 import AlignerSpec, F5Spec
from tts_core.studio.clips import Clip, checked_transcript
from tts_core.studio.config import MAX_CLIP_S
from tts_core.studio.project import Project
from tts_core.studio.script import text_config

ADVICE = {
    "silent": "No speech was heard. Check that the right microphone is chosen, and that it is not muted.",
    "quiet": "It is too quiet. Move closer, or turn the microphone up in your system's sound settings.",
    "clipped": "It is so loud that it is clipped. Move back, or turn the microphone down.",
    "cut off": "The speech is cut off. Begin after the beep, and finish the sentence before you stop.",
    "misread": "That does not sound like the sentence shown.",
    "noisy": "There is noise behind the voice. Close the window, switch off any fan, or move closer.",
    "echoing": "The room echoes. Move closer, or to a room with curtains, a sofa or a bed.",
    "narrow": "The sound is as dull as a telephone's. Bluetooth headsets do that, so try another microphone.",
}
TAKE = "take-"

# A take is told of noise, but stays, since preparation cleans it. One take says too little about the room.
_SPOILING = ("silent", "quiet", "clipped", "cut off", "misread")
_MARGIN_S = 0.25


def check_microphone(wav: bytes) -> list[str]:
    """Returns advice on the microphone and the room, or none if both are good."""
    return [ADVICE[fault] for fault in _faults_of_sound(*_decoded(wav)) if fault != "cut off"]


def save_take(project: Project, sentence: str, wav: bytes) -> list[str]:
    """Returns advice on the take. It replaces earlier ones of the sentence, unless it is spoilt and they are not."""
    sentence, (audio, rate) = checked_transcript(sentence), _decoded(wav)
    listed = {clip.audio for clip in project.table.read()}  # a row may have outlived its file
    paths = (project.table.path.with_name(f"{TAKE}{number:04d}.wav") for number in count(1))
    path = next(each for each in paths if not each.exists() and each.name not in listed)
    with atomic_path(path) as partial:
        partial.write_bytes(wav)

    speech = speech_range(audio, rate, _MARGIN_S)  # without the clicks of the keys
    faults = [fault for fault in _faults_of_sound(audio, rate) if fault in (*_SPOILING, "noisy")]
    if not {*faults} & {*_SPOILING} and is_misread(audio[speech], rate, sentence, project.language):
        faults.insert(0, "misread")
    note = " ".join(ADVICE[fault] for fault in faults if fault in _SPOILING)
    start_s, end_s = (100 * sample // rate / 100 for sample in (speech.start, speech.stop))
    take = Clip(path.stem, path.name, start_s, end_s or None, "" if note else sentence, draft=sentence, note=note)

    def is_replaced(clip: Clip) -> bool:
        return clip.id.startswith(TAKE) and clip.draft == sentence and bool(take.text or not clip.text)

    project.table.write([*(clip for clip in project.table.read() if not is_replaced(clip)), take])
    return [ADVICE[fault] for fault in faults]


@torch.no_grad()
def is_misread(speech: Tensor, sample_rate: int, sentence: str, language: str) -> bool:
    """Returns False where the aligner cannot tell, in a language that is not read as phonemes.

    Preparation compares a clip's misfit with the corpus's. There is no corpus yet, so the same speech with its tokens
    in reverse shows what a wrong text would score, with this voice and in this room.
    """
    if text_config(language).frontend != "espeak":
        return False
    spec, aligner = _base_aligner()
    tokenizer = replace(spec.tokenizer, uses_nearest=True).in_language(language)
    try:
        ids = tokenizer.vocabulary.ids([" ", *tokenizer.tokens(sentence), " "])
    except UserError:
        return False
    if len(speech) / sample_rate < (len(ids) + 4) * spec.mel.hop_length / spec.mel.sample_rate:
        return True
    mel = log_mel(resample_input(speech, sample_rate, spec.mel.sample_rate), spec.mel).expand(2, -1, -1)
    num_frames, num_tokens = torch.tensor([mel.shape[1]] * 2), torch.tensor([len(ids)] * 2)
    features = aligner.features(mel, num_frames)
    alignment = aligner.align_features(features, num_frames, torch.tensor([ids, ids[::-1]]), num_tokens)
    misfit, in_reverse = aligner.gain_without_text(features, num_frames, alignment).tolist()
    return misfit > in_reverse / 2  # a right text scores about 0


@cache
def _base_aligner() -> tuple[AlignerSpec, Aligner]:
    bundle = F5Spec.of(read_bundle(BASE)).aligner
    assert bundle
    spec = AlignerSpec.of(bundle)
    aligner = Aligner(spec.arch, spec.tokenizer.vocabulary.tokens).eval()
    aligner.load_state_dict(bundle.weights)
    return spec, aligner


def _decoded(wav: bytes) -> tuple[Tensor, int]:
    """Keeps the microphone's rate, since resampling would hide clipping."""
    with open_sound(io.BytesIO(wav), "the take") as sound:
        rate = sound.sample_rate
    audio = decode_audio(io.BytesIO(wav), "the take", rate, MAX_CLIP_S)
    if len(audio) < rate * _MARGIN_S:
        raise UserError("the take was over at once: read the sentence between Record and Stop")
    return audio, rate


def _faults_of_sound(audio: Tensor, sample_rate: int) -> list[str]:
    condition = measure_condition(audio.numpy(), sample_rate)
    return ["silent"] if condition.snr_db < VERY_NOISY_DB and not condition.clipped else [*condition.faults]
