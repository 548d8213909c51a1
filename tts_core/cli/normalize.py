import io
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.text.frontends.ipa import ESPEAK_SYMBOLS
from tts_core.text.languages import LanguageChoice, text_config_for
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.pronounced import PRONOUNCED
from tts_core.text.reader import Reader
from tts_core.text.script import read
from tts_core.text.splitting.pauses import MARKS
from tts_core.text.tokenizer import NothingToSay, TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary, to_symbol
from tts_core.text.words import is_spoken


@dataclass(frozen=True)
class Flags:
    """Print what will be spoken for each line of standard input, which is plain text or SSML."""

    model: Annotated[str | None, tyro.conf.arg(metavar="BUNDLE")] = None
    """Read as this model does, with its front end, vocabulary and lexicon, and not as a new one of --language."""
    choice: LanguageChoice = field(default_factory=LanguageChoice)
    lexicon: Path | None = None
    """A file of words and phrases, each with its respelling or /phonemes/, or a PLS lexicon."""
    show_tokens: bool = False
    """Print the tokens, separated by spaces. The token of the space is written as ▁."""


def run(flags: Flags) -> None:
    reader = _reader(flags).chosen(flags.choice, Lexicon.read(flags.lexicon) if flags.lexicon else Lexicon())
    if flags.show_tokens and flags.model and not reader.tokenizer:
        raise UserError(f"{flags.model} reads text with its language model's tokenizer: leave out --show-tokens")
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # so that a line with other bytes gets an error of its own
    num_failed = 0
    for number, line in enumerate(sys.stdin, 1):
        try:
            print(_spoken(line.strip("\ufeff\r\n"), reader, flags.show_tokens), flush=True)
        except NothingToSay:
            print()
        except UserError as error:
            print(f"error: line {number}: {error}", file=sys.stderr)
            print()
            num_failed += 1
    if num_failed:
        raise UserError(f"{num_failed} of {number} lines cannot be spoken, and are empty in the output")


def default_reader(language: str) -> Reader:
    """Returns the reader of a voice that has the language's default settings, and has heard every sound."""
    config = text_config_for(language)
    if config.frontend != "espeak" or not find_spec("piper"):
        return Reader(config)
    return Reader.of(Tokenizer(config, Vocabulary.build([*ESPEAK_SYMBOLS, *MARKS])), Lexicon())


def _reader(flags: Flags) -> Reader:
    if not flags.model:
        return default_reader(flags.choice.language) if flags.choice.language else Reader(TextConfig())
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.synthesizers.kinds import reader_of

    return reader_of(read_bundle(flags.model))


def _spoken(line: str, reader: Reader, show_tokens: bool) -> str:
    if not is_spoken(line):
        return ""
    text = read(reader, line)
    fitted = (reader.tokenizer or Tokenizer(reader.config, Vocabulary.build([]))).fit(text)
    return " ".join(map(to_symbol, fitted.tokens)) if show_tokens else PRONOUNCED.sub(r"/\2/", fitted.text)
