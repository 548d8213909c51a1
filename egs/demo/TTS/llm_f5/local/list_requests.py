"""Write two more forms of the test set: its texts alone, and its recordings as sources of true tokens."""

import json
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from tts_core.config import parse_flags
from tts_core.errors import short_errors
from tts_core.files import write_text
from tts_core.infer.request_files import read_requests


@dataclass(frozen=True)
class Flags:
    cuts: Positional[Path]
    output_dir: Path


def main(flags: Flags) -> None:
    texts, sources = [], []
    for request in read_requests(flags.cuts):
        *prompt, recording = map(str, request.audio_files())  # the same prompt as with the LM
        texts.append({"id": request.id, "text": request.text})
        sources.append({**texts[-1], "source_audio": recording, "prompt_audio": prompt[0] if prompt else None})
    for name, rows in (("no_prompt", texts), ("true_tokens", sources)):
        write_text(flags.output_dir / f"{name}.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    with short_errors():
        main(parse_flags(Flags))
