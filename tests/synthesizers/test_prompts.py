"""Prompts as users record them, and in any script."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

from tests import tones
from tts_core.checkpoint.bundle import read_bundle
from tts_core.infer.request import Request
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.planner import TextPlanner
from tts_core.synthesizers.f5.prompts import with_full_stop
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

RATE, FRAME_S = 24000, 256 / 24000
TEXT = "abc def ghi jkl abc def ghi jkl abc def ghi jkl ab."
CLEAN = np.pad(tones.speak(TEXT), 3 * RATE)
TIME = np.arange(len(CLEAN)) / RATE
NOISE = np.random.default_rng(0).standard_normal(len(CLEAN))


def knock(at_s, level, decay_s):
    return level * NOISE * np.exp(-abs(TIME - at_s) / decay_s) * (at_s <= TIME)


FLAWS = {
    "click": knock(1, 0.3, 0.001),
    "clicks at both ends": knock(0, 0.5, 0.002)
    + knock(2.7, 0.1, 0.001)
    + knock(9, 0.5, 0.002)
    + knock(9.1, 0.5, 0.002),
    "knock": knock(1, 0.5, 0.03),
    "click in the speech": knock(5, 1, 0.002),
    "offset": 0.02,
    "offset in the silence only": 0.02 * (CLEAN == 0),
    "hiss": 10 ** (-50 / 20) * NOISE,
    "loud hiss at one end": 0.01 * NOISE * (TIME < 3) * (TIME > 1),
    "hum": 0.01 * np.sin(2 * np.pi * 60 * TIME),
    "all at once": knock(1, 0.3, 0.001) + 0.02 + 10 ** (-50 / 20) * NOISE,
}


@pytest.fixture(scope="module")
def planner():
    spec = F5Spec.of(read_bundle(Path(__file__).parents[1] / "released/format_1/bundles/f5_padded"))
    return TextPlanner(replace(spec, tokenizer=Tokenizer(TextConfig("byte"), BYTE_VOCABULARY)))


@pytest.fixture
def planned(planner, tmp_path):
    def plan(text=TEXT, audio=CLEAN, prompt_text=TEXT):
        soundfile.write(tmp_path / "prompt.wav", audio, RATE, "FLOAT")
        return planner(Request("id", text, tmp_path / "prompt.wav", prompt_text), SpeakConfig())

    return plan


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_prompt_gives_the_length_and_level_of_a_clean_one(planned, flaw):
    clean, flawed = planned(), planned(audio=CLEAN + FLAWS[flaw])
    assert len(clean.prompt.audio) / RATE == pytest.approx(len(tones.speak(TEXT)) / RATE, abs=0.05)
    assert flawed.plans[0].num_new_frames == pytest.approx(clean.plans[0].num_new_frames, rel=0.02)
    assert flawed.prompt.gain == pytest.approx(clean.prompt.gain, rel=0.02)
    assert abs(flawed.prompt.audio.mean()) < 0.002


def test_a_soft_short_word_after_a_pause_is_kept(planned):
    audio = np.concatenate([tones.speak(TEXT), np.zeros(RATE), tones.speak("a", level=0.005), np.zeros(RATE)])
    assert tones.transcribe(planned(audio=audio).prompt.audio).endswith("aba")


SENTENCES = {
    "en": "We will go to the market tomorrow morning and buy some fresh bread.",
    "ru": "Завтра утром мы пойдём на рынок и купим немного свежего хлеба.",
    "el": "Αύριο το πρωί θα πάμε στην αγορά και θα αγοράσουμε φρέσκο ψωμί.",
    "hi": "हम कल सुबह बाज़ार जाएंगे और वहाँ से थोड़ी ताज़ी रोटी खरीदेंगे।",
    "ar": "سنذهب إلى السوق صباح الغد ونشتري بعض الخبز الطازج.",
    "zh": "我们明天早上要去市场，然后买一些新鲜的面包。",
    "ko": "우리는 내일 아침에 시장에 가서 신선한 빵을 조금 살 것입니다.",
    "vi": "Sáng mai chúng tôi sẽ đi chợ và mua một ít bánh mì mới nướng.",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_a_sentence_takes_about_as_long_in_another_script(planned, language):
    for text, prompt_text in ((SENTENCES["en"], SENTENCES[language]), (SENTENCES[language], SENTENCES["en"])):
        utterance = planned(text, prompt_text=prompt_text)
        assert utterance.plans[0].num_new_frames == pytest.approx(len(utterance.prompt.mel), rel=0.2)


def test_chunks_fit_a_pass_whatever_the_prompts_script(planned):
    plans = planned(" ".join([SENTENCES["en"]] * 30), prompt_text=SENTENCES["hi"]).plans
    assert 10 < torch.tensor([plan.num_new_frames for plan in plans]).max() * FRAME_S < 19


@pytest.mark.parametrize(
    ("transcript", "stops", "added"),
    [
        ("वह घर पर है", ".", "."),
        ("वह घर पर है", "।", "।"),
        ("他说好的", "。", "。"),
        ('He said "go"', ".", "."),
        ("the dogs' (all)", ".", "."),
        ("up by 5%", ".", "."),
        ("Go. Now", ".", "."),
        ("go", "", ""),
        ('He said "go."', ".", ""),
        ("वह घर पर है।", ".", ""),
        ("他说：“好的。”", ".", ""),
        ("هل أنت هنا؟", ".", ""),
        ("and then,", ".", ""),
        ("and then…", ".", ""),
    ],
)
def test_a_transcript_without_a_final_mark_gets_a_full_stop_that_the_model_knows(transcript, stops, added):
    assert with_full_stop(transcript, Tokenizer(TextConfig(), Vocabulary.build(stops))) == transcript + added
