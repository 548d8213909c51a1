"""Give the everyday sentences their prompts."""

import json
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from tts_core.recipe import parse_flags


@dataclass(frozen=True)
class Flags:
    """Write valid_teacher.jsonl, valid_real.jsonl, test_teacher.jsonl and test_real.jsonl."""

    sentences_dir: Path
    """The folder with everyday_valid.txt and everyday_test.txt."""
    teacher_dir: Path
    """The prompts of the teacher's voices, which take turns."""
    real_prompt: Path
    output_dir: Path


def write_requests(flags: Flags) -> None:
    prompts = {"teacher": sorted(flags.teacher_dir.glob("wavs/*/*.wav")), "real": [flags.real_prompt]}
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    for split in ("valid", "test"):
        sentences = (flags.sentences_dir / f"everyday_{split}.txt").read_text("utf-8").splitlines()
        for kind, paths in prompts.items():
            requests = (
                {"id": f"{number:02}-{path.stem}", "text": text, "prompt_audio": str(path.resolve())}
                for number, (text, path) in enumerate(zip(sentences, cycle(paths)), start=1)
            )
            lines = "".join(f"{json.dumps(each)}\n" for each in requests)
            (flags.output_dir / f"{split}_{kind}.jsonl").write_text(lines, "utf-8")


if __name__ == "__main__":
    write_requests(parse_flags(Flags))
