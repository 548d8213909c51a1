"""Every way to ask for speech, and every way to split the text, says the same words."""

import json
import random
from itertools import pairwise

import pytest
import soundfile
import torch
from wyoming.tts import SynthesizeChunk, SynthesizeStart, SynthesizeStop

import tts_core
from tests.server.serving import assert_says, serving
from tests.server.test_openai_api import speak
from tests.server.test_wyoming_api import ask, pcm_of
from tests.tiny_voice import bundle
from tests.tones import command

LEXICON = ".NET\tdot net\nPanic! At The Disco\tpanic band\n"
SAID = {
    "See Vol. II, Ch. 4.": "see volume two, chapter four.",
    "Visit www.Example.com on Tues. Oct. 3.": "visit w w w dot example dot com on tuesday october third.",
    "We use .NET here.": "we use dot net here.",
    "Hear Panic! At The Disco now.": "hear panic band now.",
    "Go to Apt. 4.": "go to apartment four.",
    "Why not?": "why not?",
    "Please send all of it to Springfield, IL 62704 before the end of the coming week.": (
        "please send all of it to springfield, il six two seven oh four before the end of the coming week."
    ),
}


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    path = tmp_path_factory.mktemp("lexicon") / "words.tsv"
    path.write_text(LEXICON)
    return path


@pytest.fixture(scope="module")
def server(lexicon):
    with serving("--lexicon", lexicon, "--speed", 4) as running:
        yield running


@pytest.mark.parametrize("seed", range(3))
def test_every_route_says_the_same_words(seed, lexicon, server, tmp_path):
    rng = random.Random(seed)
    sentences = rng.sample(list(SAID), len(SAID))
    sentences.sort(key=lambda each: seed == 0 and "IL" not in each)  # a stream cuts that one if it is first
    text = "".join(each + rng.choice([" ", " ", "\n", "\n\n"]) for each in sentences)
    places = sorted(rng.sample(range(1, len(text)), rng.choice([5, len(text) // 2, len(text) - 1])))
    fragments = [text[start:end] for start, end in pairwise([0, *places, len(text)])]

    voice, settings = tts_core.load(bundle(), device="cpu"), {"language": "en", "lexicon": lexicon, "speed": 4}
    streams = [list(voice.stream(each, **settings)) for each in (text, iter(fragments))]
    said = [[word.text for piece in pieces for word in piece.words] for pieces in streams]
    said.append([word.text for word in voice.synthesize(text, **settings).words])

    flags = (
        "synthesize",
        "--model",
        bundle(),
        *(each for item in settings.items() for each in ("--" + item[0], item[1])),
    )
    command(*flags, "--text", text, "--output", tmp_path / "a.wav")
    command(*flags, "--text", text, "--output", tmp_path / "b.wav", "--subtitles", tmp_path / "b.srt")
    assert (tmp_path / "a.wav").read_bytes() == (tmp_path / "b.wav").read_bytes()
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": "a", "text": text}))
    command(*flags, "--input", tmp_path / "in.jsonl", "--output-dir", tmp_path / "out")
    row = json.loads((tmp_path / "out/results.jsonl").read_text())
    said += [
        [word["text"] for word in words]
        for words in (json.loads((tmp_path / "b.words.json").read_text()), row["words"])
    ]
    assert said == [" ".join(SAID[each] for each in sentences).split()] * 5

    audio = torch.cat([piece.audio for piece in streams[0]])
    assert torch.equal(audio, torch.cat([piece.audio for piece in streams[1]]))
    assert_says(speak(server, text).content, audio)
    chunks = (SynthesizeStart(), *map(SynthesizeChunk, fragments), SynthesizeStop())
    assert_says(pcm_of(ask(server, *chunks)), audio)


def test_whole_synthesis_is_the_join_of_the_stream(tmp_path):
    text = '<speak>Hello. Who is it? <break time="1s"/><prosody rate="fast" volume="soft">Me.</prosody></speak>'
    voice = tts_core.load(bundle("duo"), device="cpu")
    whole, pieces = voice.synthesize(text, speaker="bob", seed=3), list(voice.stream(text, speaker="bob", seed=3))
    assert len(pieces) == 3 and torch.equal(whole.audio, torch.cat([piece.audio for piece in pieces]))
    assert whole.words == [word for piece in pieces for word in piece.words_in_whole]
    command(
        "synthesize",
        "--model",
        bundle("duo"),
        "--speaker",
        "bob",
        "--seed",
        3,
        "--text",
        text,
        "--output",
        tmp_path / "a.wav",
    )
    assert_says(soundfile.read(tmp_path / "a.wav", dtype="int16")[0].tobytes(), whole.audio)
