"""Join festvox-ru into long recordings, segment them, and check the cuts against the corpus's phone labels.

Half of the held-out sentences are left out of the audio, and the other half out of the text. A perfect result therefore
holds exactly the recipe's training sentences.
"""

import random
import re
import subprocess
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import soundfile
from lhotse import CutSet
from rapidfuzz.distance import Levenshtein

from tts_core.recipe import parse_flags

RATE = 16000
MIN_FILE_S = 600
# The labels have no word boundaries. Letters and phones are reduced to the same few classes, and aligned to find them.
LETTER_CLASSES = str.maketrans("аеёиоуыэюябпвфгкдтжшщзсйлмнрхцч", "aaaaaaaaaappffkkttSSSssjlmnrhcC", "ьъ-")
PHONE_CLASSES = {"pau": "|", "sh": "S", "zh": "S", "sch": "S", "ch": "C"}
FIRST_LETTER_CLASSES = str.maketrans("eiouybvgdz", "aaaaapfkts")


@dataclass(frozen=True)
class Flags:
    output_dir: Path = Path("../data/segmenting")
    manifest_dir: Path = Path("../data/cuts")
    """The clips, as stage 1 of prepare.sh leaves them."""
    text: Literal["txt", "srt"] = "txt"
    """What to put beside each recording. The subtitles are a second late, and each time is off by up to 0.3 s more."""
    pause_s: float | None = None
    """Shorten the pause between two clips to this. Left alone, it is about 0.9 s."""
    num_files: int | None = None
    """Check only the first files."""
    asr: str | None = None


class Word(NamedTuple):
    text: str
    phones: np.ndarray
    """[phones, 2]: the start and the end of each in the long recording."""
    is_written: bool


def split_words(text: str) -> list[str]:
    return re.findall(r"\w+(?:-\w+)*", text.lower())


def word_phones(text: str, labels: Path) -> list[np.ndarray]:
    """Returns the times of each word's phones. Each label is a phone's end, a colour and its name."""
    ends_s, _, names = np.loadtxt(labels, str, skiprows=1, unpack=True).tolist()
    phones = list(zip(names, map(float, [0, *ends_s]), map(float, ends_s), strict=False))
    phones = [phone for before, phone in pairwise([("", 0.0, 0.0), *phones]) if not before[0] == phone[0] == "pau"]
    letters = "|" + "".join(f"{word.translate(LETTER_CLASSES)}|" for word in split_words(text))
    sounds = "".join(PHONE_CLASSES.get(name) or name[0].translate(FIRST_LETTER_CLASSES) for name, _, _ in phones)
    times: list[list[tuple[float, float]]] = [[] for _ in split_words(text)]
    for block in Levenshtein.opcodes(sounds, letters):
        for step, (name, start_s, end_s) in enumerate(phones[block.src_start : block.src_end]):
            place = block.dest_start + step * (block.tag != "delete")
            if name != "pau":
                times[min(max(letters.count("|", 0, place) - 1, 0), len(times) - 1)].append((start_s, end_s))
    return [np.reshape(each, (-1, 2)) for each in times]


def srt_time(time_s: float) -> str:
    ms = round(1000 * time_s)
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"


def join(clips: list, unread: set[str], unwritten: set[str], path: Path, flags: Flags) -> list[Word]:
    """Writes one long recording with its text, and returns the words that are spoken in it."""
    audios, words, cues, now_s, rng = [], [], list[str](), 0.0, random.Random(path.name)
    for clip in (clip for clip in clips if clip.id not in unread):
        wav, text = Path(clip.recording.sources[0].source), clip.supervisions[0].text
        times = word_phones(text, wav.parents[1] / "lab" / f"{clip.id}.lab")
        first_s, last_s = np.concatenate(times)[[0, -1], [0, 1]]
        margin_s = np.inf if flags.pause_s is None else flags.pause_s / 2
        start, stop = round(max(first_s - margin_s, 0) * RATE), round(min(last_s + margin_s, clip.duration) * RATE)
        audios.append(soundfile.read(wav, start=start, stop=stop, dtype="int16")[0])
        shift_s, is_written = now_s - start / RATE, clip.id not in unwritten
        words += [Word(word, own + shift_s, is_written) for word, own in zip(split_words(text), times, strict=True)]
        if is_written:
            on, off = (srt_time(time_s + shift_s + 1 + rng.uniform(-0.3, 0.3)) for time_s in (first_s, last_s))
            cues.append(f"{len(cues) + 1}\n{on} --> {off}\n{text}\n\n")
        now_s += len(audios[-1]) / RATE
    path.parent.mkdir(parents=True, exist_ok=True)
    audio = np.concatenate(audios)
    if not path.exists() or not np.array_equal(
        soundfile.read(path, dtype="int16")[0], audio
    ):  # so that a rerun resumes
        soundfile.write(path, audio, RATE)
    prose = " ".join(clip.supervisions[0].text for clip in clips if clip.id not in unwritten)
    for suffix, content in (("txt", prose), ("srt", "".join(cues))):
        path.with_suffix(f".{suffix}").unlink(missing_ok=True)
        if suffix == flags.text:
            path.with_suffix(f".{suffix}").write_text(content, "utf-8")
    return words


def check(cuts: list, words: list[Word]) -> np.ndarray:
    """Returns the counts of cuts and of exact cuts, and the seconds of speech: all, with a text, and kept."""
    num_exact, kept_s = 0, 0.0
    middles = [word.phones.mean(axis=1) for word in words]
    for cut in cuts:
        inside = [(cut.start <= times) & (times <= cut.end) for times in middles]
        held = [(word, phones) for word, phones in zip(words, inside, strict=True) if phones.any()]
        kept_s += sum(np.diff(word.phones[phones]).sum() for word, phones in held if word.is_written)
        spoken = [word.text if phones.all() else f"(part of {word.text})" for word, phones in held]
        if spoken == split_words(cut.supervisions[0].text):
            num_exact += 1
        else:
            print(f"{cut.id} has the text: {cut.supervisions[0].text}\n  and the speech: {' '.join(spoken)}")
    seconds = np.array([np.diff(word.phones).sum() for word in words])
    return np.array([len(cuts), num_exact, seconds.sum(), seconds[[word.is_written for word in words]].sum(), kept_s])


def summary(counts: np.ndarray) -> str:
    num_cuts, num_exact, all_s, written_s, kept_s = counts
    return (
        f"{num_exact:.0f} of {num_cuts:.0f} cuts ({num_exact / max(num_cuts, 1):.1%}) have exactly their own words; "
        f"they keep {kept_s / written_s:.1%} of the speech that has a text, and {kept_s / all_s:.1%} of all"
    )


def main(flags: Flags) -> None:
    splits = {path.name: list(CutSet.from_file(path)) for path in flags.manifest_dir.glob("cuts_*.jsonl.gz")}
    clips = sorted((clip for split in splits.values() for clip in split), key=lambda clip: clip.id)
    held_out = sorted(clip.id for name, split in splits.items() if "train" not in name for clip in split)
    unread, unwritten = set(held_out[::2]), set(held_out[1::2])
    ends_s = list(accumulate(clip.duration * (clip.id not in unread) for clip in clips))
    num_files = max(1, int(ends_s[-1] // (MIN_FILE_S + 20)))
    bounds = [0, *np.searchsorted(ends_s, np.arange(1, num_files) * ends_s[-1] / num_files), len(clips)]
    folder, truth = flags.output_dir.resolve() / "recordings", {}
    for number, (first, end) in enumerate(list(pairwise(bounds))[: flags.num_files], 1):
        path = folder / f"part{number}.wav"
        truth[path] = join(clips[first:end], unread, unwritten, path, flags)

    command = ["tts-core", "segment", str(folder), "--language", "ru", "--output-dir", str(flags.output_dir / "corpus")]
    subprocess.run([*command, *(["--asr", flags.asr] if flags.asr else [])], check=True)
    cuts = list(CutSet.from_file(flags.output_dir / "corpus" / "cuts.jsonl.gz"))
    total = np.zeros(5)
    for path, words in truth.items():
        counts = check([cut for cut in cuts if cut.recording.sources[0].source == str(path)], words)
        print(f"{path.name}, {soundfile.info(path).duration / 60:.1f} minutes: {summary(counts)}")
        total += counts
    print(f"in all: {summary(total)}")


if __name__ == "__main__":
    main(parse_flags(Flags))
