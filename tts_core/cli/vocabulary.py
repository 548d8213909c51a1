from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.files import write_text
from tts_core.base.flags import check_at_least
from tts_core.text.building import new_tokenizer, with_all_phonemes, with_tokens
from tts_core.text.frontends.language_codes import spelling_for
from tts_core.text.languages import LanguageChoice, text_config_for
from tts_core.text.tokenizer import TOKENS_FILE, UNHEARD_FILE, TextConfig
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
    """A code such as en, de or pt-BR. It sets the defaults of the text flags, and is saved in language.txt.
    espeak reads a cut that names another language in that one."""
    all_phonemes: bool = False
    """Also list every other symbol that espeak writes, in any language, for a model that others are to fine-tune."""
    skip_unreadable: bool = False
    """Go on if espeak cannot read a few of the transcripts. tts-core align leaves those cuts out."""
    text: TextConfig = field(default_factory=TextConfig)
    vocab_size: int = 500
    """The maximum size of a SentencePiece vocabulary. A small corpus gives fewer tokens."""
    pretrained_model_path: Annotated[str | None, tyro.conf.arg(metavar="BUNDLE")] = None
    """For fine-tuning: take this bundle's front end, and add the new tokens to its vocabulary. Of the text flags,
    only --language, --spell-out and --espeak-voice apply."""
    num_jobs: int = 1
    """The number of processes that read a large corpus."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_jobs")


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
    keeps_case = flags.language and given.frontend == "espeak"
    return replace(given, spell_out=given.spell_out or usual, lowercase=given.lowercase and not keeps_case)


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.data.token_counts import count_tokens, transcripts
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
        base = new_tokenizer(_text_config(flags), (each.text for each in transcripts(flags.cuts)), flags.vocab_size)
        if flags.language:
            print(f"The text settings for {flags.language}: {_describe(base.config)}")
    if flags.all_phonemes and base.config.frontend != "espeak":
        raise UserError(
            f"--all-phonemes is for the espeak front end, not {base.config.frontend}: give --frontend espeak"
        )
    scratch = flags.output_dir / ".partial-counts"
    counts, num_readable, unreadable, languages = count_tokens(base, transcripts(flags.cuts), scratch, flags.num_jobs)
    if base.config.frontend == "espeak":
        for language, count in languages.most_common():
            print(f"{count} cuts in {language}, read by the voice {base.in_language(language).config.espeak_voice}")
    if unreadable:
        _report_unreadable(unreadable, num_readable, flags.skip_unreadable)
    tokenizer = with_all_phonemes(base, counts) if flags.all_phonemes else with_tokens(base, counts)
    tokenizer.save(flags.output_dir)
    if flags.language:
        write_text(flags.output_dir / LANGUAGE_FILE, f"{flags.language}\n")
    else:
        (flags.output_dir / LANGUAGE_FILE).unlink(missing_ok=True)

    if flags.pretrained_model_path:
        added = sorted(tokenizer.vocabulary.heard - base.vocabulary.heard)
        print(f"Its {len(base.vocabulary)} tokens keep their ids. New tokens: {describe(added) or 'none'}")
    if flags.all_phonemes:
        print(
            f"{len(tokenizer.vocabulary.unheard)} tokens were hardly or never heard: {flags.output_dir / UNHEARD_FILE}"
        )
    print(f"Wrote {len(tokenizer.vocabulary)} tokens to {flags.output_dir / TOKENS_FILE}. The rarest, with counts:")
    for token in sorted(counts, key=lambda token: (counts[token], token))[:NUM_RAREST]:
        print(f"{counts[token]:8}  {describe([token])}")


def _describe(config: TextConfig) -> str:
    return ", ".join(f"{name} {value}" for name, value in asdict(config).items())


def _report_unreadable(faults: list[str], num_readable: int, skip: bool) -> None:
    summary = f"{len(faults)} of {len(faults) + num_readable} transcripts cannot be read"
    examples = "\n".join(f"  {fault}" for fault in faults[:NUM_UNREADABLE])
    if not skip or len(faults) > num_readable:
        raise UserError(f"{summary}. Correct them or the language, or give --frontend char:\n{examples}")
    print(f"{summary}, and tts-core align will leave them out:\n{examples}")
