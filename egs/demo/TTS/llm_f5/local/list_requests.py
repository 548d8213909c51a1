"""Write two more request files for the test set: text without prompts, and resynthesis from ground-truth tokens."""

import json
from dataclasses import dataclass
from pathlib import Path

from lhotse import CutSet
from tyro.conf import Positional

from tts_core.recipe import parse_flags


@dataclass(frozen=True)
class Flags:
    cuts: Positional[Path]
    prompt_dir: Path
    """The prompts that the LM was given, as ID.wav."""
    output_dir: Path


def main(flags: Flags) -> None:
    texts, sources = [], []
    for cut in CutSet.from_file(flags.cuts):
        recording, prompt = cut.recording.sources[0].source, flags.prompt_dir.resolve() / f"{cut.id}.wav"
        texts.append({"id": cut.id, "text": cut.supervisions[0].text})
        sources.append({**texts[-1], "source_audio": recording, "prompt_audio": str(prompt)})
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    for name, rows in (("no_prompt", texts), ("true_tokens", sources)):
        (flags.output_dir / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(parse_flags(Flags))
