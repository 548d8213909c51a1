from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.progress import with_progress
from tts_core.text.building import cover, new_tokenizer
from tts_core.text.tokenizer import TOKENS_FILE, TextConfig
from tts_core.text.vocabulary import describe

NUM_RAREST = 10


@dataclass(frozen=True)
class Flags:
    """Choose a text front end, and build the token vocabulary of a corpus with it."""

    cuts: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="CUTS [CUTS ...]")]
    """Lhotse cutsets with a transcript on each cut."""
    output_dir: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder in which to write tokens.txt, text.json and, for SentencePiece, sentencepiece.model."""
    text: TextConfig = field(default_factory=TextConfig)
    vocab_size: int = 500
    """The maximum size of a SentencePiece vocabulary. A small corpus gives fewer tokens."""
    pretrained_model_path: Annotated[str | None, tyro.conf.arg(metavar="BUNDLE")] = None
    """For fine-tuning: take this bundle's front end instead of the flags, and add the new tokens to its vocabulary."""


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.specs.f5 import F5Spec

    if not flags.cuts:
        raise UserError("give at least one cutset")
    if (flags.output_dir / "model.safetensors").exists():
        raise UserError(f"{flags.output_dir} is a bundle, which needs its own {TOKENS_FILE}: give another --output-dir")
    if flags.pretrained_model_path:
        base = F5Spec.of(read_bundle(flags.pretrained_model_path)).tokenizer
        settings = ", ".join(f"{name} {value}" for name, value in asdict(base.config).items())
        print(f"Using the front end of {flags.pretrained_model_path} instead of the flags: {settings}")
    else:
        base = new_tokenizer(flags.text, _transcripts(flags.cuts), flags.vocab_size)
    tokenizer, counts = cover(base, _transcripts(flags.cuts))
    tokenizer.save(flags.output_dir)

    if flags.pretrained_model_path:
        added = tokenizer.vocabulary.tokens[len(base.vocabulary) :]
        print(f"Its {len(base.vocabulary)} tokens keep their ids. New tokens: {describe(added) or 'none'}")
    print(f"Wrote {len(tokenizer.vocabulary)} tokens to {flags.output_dir / TOKENS_FILE}. The rarest, with counts:")
    for token in sorted(counts, key=lambda token: (counts[token], token))[:NUM_RAREST]:
        print(f"{counts[token]:8}  {describe([token])}")


def _transcripts(paths: tuple[Path, ...]) -> Iterator[str]:
    from tts_core.data.manifests import read_cuts, transcript  # Lhotse imports torch

    for manifest in [read_cuts(path) for path in paths]:
        yield from map(transcript, with_progress(manifest, None, "cuts", manifest.path.name))
