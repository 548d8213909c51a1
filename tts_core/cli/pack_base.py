"""tts-core pack-base"""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Write a model with speaker vectors as a small bundle: in half precision, and with only the chosen voices."""

    model: str
    """The bundle of the trained model."""
    voices: tuple[str, ...]
    """The speakers to keep, each as SPEAKER or NEW_NAME=SPEAKER. The first is the default."""
    output_dir: Path


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import CONFIG, read_bundle, write_bundle
    from tts_core.tasks.f5.packing import packed

    voices = {each.partition("=")[0]: each.partition("=")[2] or each for each in flags.voices}
    if not voices or "" in voices or len(voices) < len(flags.voices):
        raise UserError("--voices needs one speaker or more, each with a name of its own")
    if (flags.output_dir / CONFIG).exists() and "stock_voices" not in read_bundle(flags.output_dir).blueprint.config:
        raise UserError(f"{flags.output_dir} holds a model that is not a packed base: choose another folder")
    write_bundle(flags.output_dir, packed(read_bundle(flags.model), voices))
    size = sum(path.stat().st_size for path in flags.output_dir.rglob("*") if path.is_file())
    print(f"Wrote {flags.output_dir}: {size / 1e6:.1f} MB, with the voices {', '.join(voices)}")
