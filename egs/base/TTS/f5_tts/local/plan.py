"""Decide which voice says what."""

import hashlib
import json
import random
from dataclasses import asdict, dataclass
from multiprocessing import Pool
from pathlib import Path

from phonemes import for_kokoro
from texts import endless_texts
from voices import Voice, make_voices

from tts_core.recipe import parse_flags

_CHARS_A_SECOND = 17.3
_EXTRA_S = 0.1


@dataclass(frozen=True)
class Flags:
    """Write the voices and their texts, with the teacher's phonemes, as JSON."""

    dl_dir: Path
    output: Path
    hours: float = 2.0
    num_voices: int = 120
    num_jobs: int = 1


def assign_texts(voices: list[Voice], folder: Path, hours: float) -> list[tuple[Voice, str]]:
    languages = {voice.language[:2] for voice in voices}
    texts = {language: endless_texts(folder, language, random.Random(language)) for language in languages}
    clips, missing_s = [], 0.0
    for voice in voices:
        missing_s += voice.share * hours * 3600
        said = set()
        while missing_s > 0:
            text = next(texts[voice.language[:2]])
            missing_s -= len(text) / _CHARS_A_SECOND / voice.speed + _EXTRA_S
            if text not in said:
                said.add(text)
                clips.append((voice, text))
    return clips


def plan(flags: Flags) -> None:
    voices = make_voices(flags.num_voices)
    assigned = assign_texts(voices, flags.dl_dir / "sentences", flags.hours)
    for_kokoro("", "en")  # fails here, rather than in each process, if espeak is missing
    with Pool(flags.num_jobs) as pool:
        spoken = pool.starmap(for_kokoro, [(text, voice.language) for voice, text in assigned])
    symbols = set(json.loads((flags.dl_dir / "kokoro/vocabulary.json").read_text()))
    clips = [
        {"id": _clip_id(voice, text, phonemes), "voice": voice.name, "text": text, "phonemes": phonemes}
        for (voice, text), phonemes in zip(assigned, spoken, strict=True)
        if phonemes and set(phonemes) <= symbols
    ]
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    content = {"voices": [asdict(voice) for voice in voices], "clips": clips}
    flags.output.write_text(json.dumps(content, ensure_ascii=False, indent=1), "utf-8")
    print(f"Planned {len(clips)} clips in {len({clip['voice'] for clip in clips})} voices: {flags.output}")


def _clip_id(voice: Voice, text: str, phonemes: str) -> str:
    """The id changes whenever the sound would, so that a clip of an earlier plan is kept only where it is right."""
    sound = voice.blend, voice.size, voice.pitch, voice.speed, voice.eq_db, text, phonemes
    return f"{voice.name}-{hashlib.sha256(repr(sound).encode()).hexdigest()[:10]}"


if __name__ == "__main__":
    plan(parse_flags(Flags))
