"""Have the teacher say the planned clips. A second run makes only those that are missing."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from clips import SAMPLE_RATE, clip_path, write_clip, write_table
from teacher import Teacher, Utterance
from tqdm import tqdm
from voices import Voice

from tts_core.recipe import parse_flags

_MAX_REFUSED = 0.02


@dataclass(frozen=True)
class Flags:
    """Write the plan's clips under wavs/, and list them in synthetic.csv."""

    plan: Path
    teacher_dir: Path
    output_dir: Path
    device: str = "auto"
    num_jobs: int = 1
    """The number of threads that write the files."""


def speak(flags: Flags) -> None:
    plan = json.loads(flags.plan.read_text("utf-8"))
    voices = {each["name"]: Voice(**each) for each in plan["voices"]}
    paths = [clip_path(flags.output_dir, clip["voice"], clip["id"]) for clip in plan["clips"]]
    clips = list(zip(plan["clips"], paths, strict=True))
    if missing := [(path, voices[clip["voice"]], clip["phonemes"]) for clip, path in clips if not path.exists()]:
        make_clips(missing, flags)
    made = [clip for clip, path in clips if path.exists()]
    if len(made) < (1 - _MAX_REFUSED) * len(clips):
        raise SystemExit(f"error: {len(clips) - len(made)} clips were silent or not finite")
    rows = ((clip["id"], clip["text"], clip["voice"], voices[clip["voice"]].language) for clip in made)
    write_table(flags.output_dir / "synthetic.csv", rows)
    print(f"The teacher has said {len(made)} of {len(clips)} clips")


def make_clips(clips: list[tuple[Path, Voice, str]], flags: Flags) -> None:
    best = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(best if flags.device == "auto" else flags.device)
    # The states of a round's texts stay in memory: about 0.3 MB a clip.
    round_size, batch_frames = (40000, 8000) if device.type == "cuda" else (200, 256)
    torch.backends.cuda.matmul.allow_tf32 = True
    teacher = Teacher(flags.teacher_dir, device)
    with ThreadPoolExecutor(flags.num_jobs) as pool, tqdm(total=len(clips), unit="clips", mininterval=5) as progress:
        for start in range(0, len(clips), round_size):
            some, jobs = clips[start : start + round_size], []
            utterances = [
                Utterance(text, voice.blend, voice.speed / voice.size, voice.pitch) for _, voice, text in some
            ]
            for index, audio in teacher.speak(utterances, batch_frames):
                path, voice, _ = some[index]
                jobs.append(pool.submit(write_if_sound, path, voice, audio))
                progress.update()
            for job in jobs:
                job.result()


def write_if_sound(path: Path, voice: Voice, audio: np.ndarray) -> None:
    if 1e-3 < np.abs(audio).max() < np.inf:  # which NaN fails too
        write_clip(path, audio, SAMPLE_RATE, voice.size, voice.eq_db)


if __name__ == "__main__":
    speak(parse_flags(Flags))
