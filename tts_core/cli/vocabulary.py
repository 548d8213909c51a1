from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.files import write_text
from tts_core.base.progress import with_progress
from tts_core.text.building import cover, new_tokenizer
from tts_core.text.espeak_reading import UnreadableText
from tts_core.text.languages import LanguageChoice, spelling_for, text_config_for
from tts_core.text.tokenizer import TOKENS_FILE, TextConfig, Tokenizer
from tts_core.text.vocabulary import describe

NUM_RAREST = 10
NUM_UNREADABLE = 10
LANGUAGE_FILE = "language.txt"


@dataclass(frozen=True)
class Flags:
    """Choose a text front end, and build the token vocabulary of a corpus with it."""

    cuts: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="CUTS [CUTS ...]")]
    """Lhotse cutsets with a transcript on each cut."""
    output_dir: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder in which to write tokens.txt, text.json and, for SentencePiece, sentencepiece.model."""
    language: Annotated[str | None, tyro.conf.arg(metavar="CODE")] = None
    """A code such as en, de or pt-BR. It sets the defaults of the text flags, and is saved in language.txt."""
    skip_unreadable: bool = False
    """Go on if espeak cannot read a few of the transcripts. tts-core align leaves those cuts out."""
    text: TextConfig = field(default_factory=TextConfig)
    vocab_size: int = 500
    """The maximum size of a SentencePiece vocabulary. A small corpus gives fewer tokens."""
    pretrained_model_path: Annotated[str | None, tyro.conf.arg(metavar="BUNDLE")] = None
    """For fine-tuning: take this bundle's front end, and add the new tokens to its vocabulary. Of the text flags,
    only --language, --spell-out and --espeak-voice apply."""


def defaults_for(flags: Flags) -> Flags:
    """A setting whose default depends on the front end or on the bundle is left empty, for `_text_config` to fill."""
    if flags.pretrained_model_path:
        return replace(flags, text=TextConfig(spell_out="", espeak_voice=""))
    return replace(flags, text=replace(text_config_for(flags.language), spell_out="")) if flags.language else flags


def _text_config(flags: Flags, pretrained: TextConfig | None = None) -> TextConfig:
    given = flags.text
    if pretrained:
        config = LanguageChoice(flags.language, given.spell_out or None).applied_to(pretrained)
        return replace(config, espeak_voice=given.espeak_voice or config.espeak_voice)
    usual = spelling_for(flags.language, given.frontend) if flags.language else "none"
    return replace(given, spell_out=given.spell_out or usual)


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.specs.f5 import F5Spec

    if not flags.cuts:
        raise UserError("give at least one cutset")
    if (flags.output_dir / "model.safetensors").exists():
        raise UserError(f"{flags.output_dir} is a bundle, which needs its own {TOKENS_FILE}: give another --output-dir")
    if flags.pretrained_model_path:
        base = F5Spec.of(read_bundle(flags.pretrained_model_path)).tokenizer
        base = replace(base, config=_text_config(flags, base.config))
        print(f"Using the front end of {flags.pretrained_model_path}: {_describe(base.config)}")
    else:
        base = new_tokenizer(_text_config(flags), _transcripts(flags.cuts), flags.vocab_size)
        if flags.language:
            print(f"The text settings for {flags.language}: {_describe(base.config)}")
    texts = _readable_transcripts(flags, base) if base.config.frontend == "espeak" else _transcripts(flags.cuts)
    tokenizer, counts = cover(base, texts)
    tokenizer.save(flags.output_dir)
    if flags.language:
        write_text(flags.output_dir / LANGUAGE_FILE, f"{flags.language}\n")
    else:
        (flags.output_dir / LANGUAGE_FILE).unlink(missing_ok=True)

    if flags.pretrained_model_path:
        added = tokenizer.vocabulary.tokens[len(base.vocabulary) :]
        print(f"Its {len(base.vocabulary)} tokens keep their ids. New tokens: {describe(added) or 'none'}")
    print(f"Wrote {len(tokenizer.vocabulary)} tokens to {flags.output_dir / TOKENS_FILE}. The rarest, with counts:")
    for token in sorted(counts, key=lambda token: (counts[token], token))[:NUM_RAREST]:
        print(f"{counts[token]:8}  {describe([token])}")


def _describe(config: TextConfig) -> str:
    return ", ".join(f"{name} {value}" for name, value in asdict(config).items())


def _readable_transcripts(flags: Flags, tokenizer: Tokenizer) -> Iterator[str]:
    """Yields the transcripts that espeak can read, and reports the others together at the end."""
    num_readable, faults = 0, []
    for text in _transcripts(flags.cuts):
        try:
            tokenizer.needed_tokens(text)
        except UnreadableText as error:
            faults.append(f"  {text[:60]!r}: {error}")
        else:
            num_readable += 1
            yield text
    if not faults:
        return
    summary = f"{len(faults)} of {len(faults) + num_readable} transcripts cannot be read"
    examples = "\n".join(faults[:NUM_UNREADABLE])
    if not flags.skip_unreadable or len(faults) > num_readable:
        raise UserError(f"{summary}. Correct them or the language, or give --frontend char:\n{examples}")
    print(f"{summary}, and tts-core align will leave them out:\n{examples}")


def _transcripts(paths: tuple[Path, ...]) -> Iterator[str]:
    from tts_core.data.manifests import read_cuts, transcript  # Lhotse imports torch

    for manifest in [read_cuts(path) for path in paths]:
        yield from map(transcript, with_progress(manifest, None, "cuts", manifest.path.name))
