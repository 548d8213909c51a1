"""A made-up language in which each letter is a tone, so that tests know what is said when."""

import random
from itertools import groupby

import numpy as np
import soundfile

from tts_core.cli.main import main

LETTERS = "abcdefghijkl"
PITCHES_HZ = [250 * 1.25**number for number in range(len(LETTERS))]
LETTER_S, SPACE_S = 0.08, 0.06


def command(*args):
    main([str(arg) for arg in args])


def speak(text, rate=24000, level=0.1):
    """With a space's silence at both ends."""
    rng, pieces = np.random.default_rng(len(text)), []
    for char in f" {text} ":
        time = np.arange(round((LETTER_S if char.isalpha() else SPACE_S) * rate)) / rate
        pitch = PITCHES_HZ[(ord(char) - ord("a")) % len(LETTERS)]
        pieces.append(char.isalpha() * np.sin(2 * np.pi * pitch * time) + 0.003 * rng.standard_normal(len(time)))
    return (level * np.concatenate(pieces)).astype(np.float32)


def transcribe(audio, rate=24000):
    """Return the letters whose tones are the loudest for 40 ms or more, within 40 dB of the loudest of all."""
    size, hop = round(0.03 * rate), round(0.01 * rate)
    frames = np.lib.stride_tricks.sliding_window_view(np.asarray(audio), size)[::hop] * np.hanning(size)
    levels = abs(frames @ np.exp(2j * np.pi * np.outer(np.arange(size) / rate, PITCHES_HZ)))
    heard = [LETTERS[each.argmax()] if each.max() > 0.01 * levels.max() else "" for each in levels]
    return "".join(letter for letter, run in groupby(heard) if len(list(run)) >= 4)


def sentence(rng, num_words, letters=LETTERS):
    return " ".join("".join(rng.sample(letters, rng.randint(2, 4))) for _ in range(num_words))


def write_corpus(folder, count, letters=LETTERS, swapped=0):
    """The first `swapped` recordings get each other's transcripts."""
    rng = random.Random(0)
    (folder / "wavs").mkdir(parents=True)
    texts = [sentence(rng, rng.randint(3, 6), letters) + "." for _ in range(count)]
    for number, text in enumerate(texts):
        soundfile.write(folder / "wavs" / f"u{number}.wav", speak(text, 16000), 16000)
    texts[:swapped] = texts[:swapped][::-1]
    (folder / "metadata.csv").write_text("".join(f"u{n}|{text}\n" for n, text in enumerate(texts)), "utf-8")
    return folder / "metadata.csv"


def prepare(metadata, data, aligner_steps=0, pretrained="", frontend="char", track_pitch=True):
    """What a prepare.sh does, in this process."""
    like = ("--pretrained-model-path", pretrained)
    command("import-corpus", metadata, "--output-dir", data / "corpus")
    command("split", data / "corpus/cuts.jsonl.gz", "--output-dir", data / "cuts", "--num-valid", 3, "--num-test", 3)
    command("features", "--manifest-dir", data / "cuts", "--output-dir", data / "fbank", *like)
    command("vocabulary", *(data / "cuts").glob("*.gz"), "--output-dir", data / "lang", "--frontend", frontend, *like)
    if aligner_steps:
        inputs = (
            "--manifest-dir",
            data / "fbank",
            "--tokens",
            data / "lang/tokens.txt",
            "--track-pitch",
            track_pitch,
            *("--keep-misfits", True),
            *like,
        )
        command("align", *inputs, "--output-dir", data / "aligned", "--max-steps", aligner_steps, "--max-duration", 15)
    return data


def f5_flags(manifest_dir, exp_dir, *args):
    """For a very small model."""
    from tts_core.base.flags import parse_flags
    from tts_core.data.config import DataConfig
    from tts_core.tasks.f5.config import F5Config
    from tts_core.tasks.flags import F5Flags
    from tts_core.train.config import OptimConfig, TrainConfig

    conditioning = "aligned" if manifest_dir.name == "aligned" else "padded"
    defaults = F5Flags(
        model=F5Config("tiny", conditioning, decoder_dim=32, nhead=2, num_decoder_layers=1),
        data=DataConfig(manifest_dir, max_duration=5, num_workers=0),
        optim=OptimConfig(base_lr=3e-3),
        train=TrainConfig(exp_dir, max_steps=4, sample_interval=0, tensorboard=False),
    )
    return parse_flags(F5Flags, defaults, ["--device", "cpu", *map(str, args)])


def distill_flags(teacher, manifest_dir, exp_dir, *args):
    from tts_core.base.flags import parse_flags
    from tts_core.tasks.flags import DistillFlags

    given = ("--teacher", teacher, "--manifest-dir", manifest_dir, "--exp-dir", exp_dir, "--device", "cpu")
    return parse_flags(DistillFlags, args=list(map(str, (*given, "--num-workers", 0, *args))))


def train_f5(manifest_dir, exp_dir, *args):
    """As a recipe's train.py."""
    from tts_core.runtime.distributed import World
    from tts_core.tasks.f5.task import F5Task
    from tts_core.tasks.run import train_task

    flags = f5_flags(manifest_dir, exp_dir, *args)
    task = F5Task(flags, World())
    train_task(task, flags, World())
    return task
