"""Filling in the settings that a checkpoint does not record, from the user's flags and the files beside it."""

import logging
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tts_core.audio.config import MELS, MelName
from tts_core.base.errors import UserError
from tts_core.base.hub import find_file
from tts_core.models.f5.architecture import F5Architecture, Variant
from tts_core.pretrained.config import Hints
from tts_core.pretrained.f5.layouts import ForeignCheckpoint
from tts_core.pretrained.f5.text import foreign_tokenizer
from tts_core.pretrained.vocoders import published_vocoder_for
from tts_core.semantic.token_spec import TokenSpec
from tts_core.specs.f5 import BaseF5Spec, F5Spec, TokenF5Spec
from tts_core.text.languages import LanguageChoice
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

# F5-TTS's releases, by the end of their paths on the hub and in its cache.
_RELEASES: dict[str, tuple[Variant, MelName]] = {
    "F5TTS_v1_Base/model_1250000.safetensors": ("v1", "vocos"),
    "F5TTS_v1_Base_no_zero_init/model_1250000.safetensors": ("v1", "vocos"),
    "F5TTS_Base/model_1200000.safetensors": ("v0", "vocos"),
    "F5TTS_Base/model_1200000.pt": ("v0", "vocos"),
    "F5TTS_Base_bigvgan/model_1250000.pt": ("v0", "bigvgan"),
}
_RELEASED_VOCABULARY = "F5TTS_v1_Base/vocab.txt"  # all the releases share it

log = logging.getLogger(__name__)


def check_hints(hints: Hints, spec: BaseF5Spec, source: str) -> None:
    """Raises a UserError if a flag contradicts the settings that the model records."""
    text = spec.text_tokenizer
    frontend = text.config.frontend if text else "semantic tokens"
    recorded = {"variant": spec.arch.variant, "mel": spec.mel.name, "frontend": frontend}
    for flag, value in recorded.items():
        if (given := getattr(hints, flag)) not in (None, value):
            raise UserError(f"--{flag} is {given}, but {source} records {value}: leave the flag out")
    if hints.vocab and not (text and Vocabulary.read(hints.vocab) == text.vocabulary):
        raise UserError(f"--vocab {hints.vocab} has other tokens than {source}, or another order: leave the flag out")


def with_chosen_reading(hints: Hints, spec: BaseF5Spec, source: str) -> BaseF5Spec:
    if (hints.language, hints.spell_out, hints.lowercase) == (None, None, None):
        return spec
    flags = "--language, --spell-out and --lowercase"
    spec = spec.expect(F5Spec, f"{source} reads semantic tokens, and no text: leave out {flags}")
    config = LanguageChoice(hints.language, hints.spell_out).applied_to(spec.tokenizer.config)
    config = config if hints.lowercase is None else replace(config, lowercase=hints.lowercase)
    return replace(spec, tokenizer=replace(spec.tokenizer, config=config))


def complete_spec(
    hints: Hints, foreign: ForeignCheckpoint, arch: F5Architecture, source: str, guess_reading: bool
) -> BaseF5Spec:
    """Builds the spec of another project's checkpoint. If settings are missing, one error lists them all."""
    if foreign.tokens:
        return _token_spec(hints, foreign.tokens, arch, source)
    release = _RELEASES.get("/".join(Path(source).parts[-2:]))
    known_variant, known_mel = release or (foreign.variant, foreign.mel)
    variant, mel_name = hints.variant or known_variant, hints.mel or known_mel
    is_bytes = hints.frontend == "byte"
    vocab = hints.vocab or (None if is_bytes else _vocabulary_beside(source, is_release=bool(release)))
    missing = []
    if not variant:
        missing.append("--variant v1 (F5TTS_v1_Base and its fine-tunes) or v0 (F5TTS_Base, F5TTS_Base_bigvgan)")
    if not mel_name:
        missing.append("--mel vocos (F5TTS_v1_Base, F5TTS_Base) or bigvgan (F5TTS_Base_bigvgan)")
    if not vocab and not is_bytes:
        otherwise = ", or --frontend byte if it reads UTF-8 bytes" if arch.vocab_size == len(BYTE_VOCABULARY) else ""
        missing.append(f"--vocab FILE (the vocab.txt of {arch.vocab_size} tokens that it was trained with){otherwise}")
    if missing:
        raise UserError("\n  ".join([f"{source} does not record all that is needed to run it. Give:", *missing]))
    assert variant and mel_name
    for flag, used, usual in (("variant", variant, known_variant), ("mel", mel_name, known_mel)):
        if usual and used != usual:
            log.warning(
                "Using --%s %s, though %s trains %s unless its code was changed", flag, used, foreign.trainer, usual
            )

    tokenizer = Tokenizer(TextConfig("byte"), BYTE_VOCABULARY)
    if vocab:
        tokenizer = foreign_tokenizer(vocab, hints.frontend, foreign, arch, guess_reading)
    if len(tokenizer.vocabulary) != arch.vocab_size:
        raise UserError(
            f"{vocab or '--frontend byte'} has {len(tokenizer.vocabulary)} tokens, and {source} was trained with "
            f"{arch.vocab_size}: give that vocabulary as --vocab"
        )
    mel = replace(MELS[mel_name], num_mels=arch.num_mels)
    return F5Spec(replace(arch, variant=variant), mel, tokenizer, vocoder=published_vocoder_for(mel))


def _token_spec(hints: Hints, tokens: TokenSpec, arch: F5Architecture, source: str) -> TokenF5Spec:
    """Returns the spec of icefall's semantic-token model, all of whose settings are known."""
    if arch.vocab_size != tokens.vocab_size:
        raise UserError(f"{source} takes {arch.vocab_size} semantic tokens, and icefall's models those of {tokens}")
    mel = replace(MELS["bigvgan"], num_mels=arch.num_mels)
    spec = TokenF5Spec(replace(arch, variant="v0"), mel, tokens, tokens.name, vocoder=published_vocoder_for(mel))
    check_hints(hints, spec, source)
    return spec


def _vocabulary_beside(source: str, is_release: bool) -> Path | None:
    folder = Path(source).parent
    for name in (folder / "vocab.txt", *[folder.parent / _RELEASED_VOCABULARY] * is_release):
        if name.is_file() or not Path(source).is_file():
            with suppress(UserError):  # a hub repository without it
                path = find_file(name)
                log.info("Using the vocabulary beside the checkpoint, %s", name)
                return path
    return None
