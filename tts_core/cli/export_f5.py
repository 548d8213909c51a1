import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path
from tts_core.pretrained.config import Hints


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Write a bundle as the model.safetensors and vocab.txt that F5-TTS loads, and print its config settings."""

    bundle: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="BUNDLE")]
    """The bundle to export: a folder or a hub name."""
    output_dir: Path


def run(flags: Flags) -> None:
    from tts_core.pretrained.f5.export import f5_files, f5_settings
    from tts_core.pretrained.f5.read import read_pretrained
    from tts_core.specs.f5 import F5Spec

    model = read_pretrained(flags.bundle, Hints())
    spec = model.spec.expect(F5Spec, f"{flags.bundle} takes semantic tokens, which F5-TTS lacks")
    files = f5_files(spec, model.weights, flags.bundle)
    paths = {flags.output_dir / name: content for name, content in files.items()}
    for path, content in paths.items():
        if path.exists() and path.read_bytes() != content:
            raise UserError(f"{path} exists and would be overwritten: remove it, or choose another --output-dir")
    for path, content in paths.items():
        with atomic_path(path) as partial:
            partial.write_bytes(content)

    print(f"Wrote {' and '.join(map(str, paths))}. In F5-TTS's config, use:\n\nmodel:")
    for key, value in f5_settings(spec).items():
        print(f"  {key}: {json.dumps(value)}")  # JSON is YAML
    if spec.teacher:
        print(f"\nThe model is distilled: sample with nfe_step={spec.sampling.num_steps} and cfg_strength=0.")
    text = spec.tokenizer.config
    if text.lowercase:
        print("\nThe model reads lower case only, and F5-TTS will not convert your text.")
    if spec.lexicon.entries:
        print("\nF5-TTS will not use the bundle's lexicon.")
    if text.spell_out != "none":
        print("\nWrite numbers as words: F5-TTS will not spell them out.")
