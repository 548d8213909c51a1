"""Dispatch to a subcommand, importing only that one so that the command starts quickly."""

import importlib
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version

from tts_core.base.errors import UserError, short_errors
from tts_core.base.flags import parse_flags
from tts_core.base.logs import log_to_console
from tts_core.runtime.threads import spin_briefly

# Each command names a module of this package, with a dataclass `Flags` and a function `run(flags)`.
# Where some flags decide the defaults of others, it also has `defaults_for(flags)`.
GROUPS = {
    "Speak": {
        "synthesize": "synthesize a text, or a file of requests",
        "serve": "serve voices over OpenAI's speech API, a web page and Wyoming",
        "edit": "replace, insert or delete words in a recording",
        "normalize": "print what will be spoken for each line of text",
    },
    "Train a voice": {
        "studio": "record a voice in the browser, train it and listen to it",
        "new": "write a working copy of a recipe, anywhere",
        "slurm": "submit a recipe's stages as a chain of Slurm jobs",
        "train-vocoder": "train a small vocoder on a corpus, in minutes",
        "train-cleaner": "train the network that tts-core clean uses, on dry speech",
        "distill": "teach an F5 model to sample in one step, or a few, without guidance",
    },
    "Score": {
        "score": "score a folder of outputs for errors, quality, voice and pitch, and write its report",
        "compare": "say whether scored runs differ by more than chance, and play them side by side",
        "score-benchmark": "score a Seed-TTS or LibriSpeech-PC list by the papers' own rules",
    },
    "Export and import models": {
        "export": "turn a training run into a bundle",
        "average": "average a range of checkpoints",
        "search-checkpoints": "score a grid of --epoch or --iter and --avg on the validation set, and name the best",
        "export-onnx": "write a voice as one ONNX graph, for Piper, sherpa-onnx and Home Assistant",
        "export-f5": "write a bundle as F5-TTS's safetensors and vocabulary",
        "import-model": "turn an F5-TTS, icefall, f5-tts-mlx or SpeechTokenizer checkpoint into a bundle",
        "pack-base": "shrink a trained base to a few named voices, in half precision",
    },
    "Prepare a corpus": {
        "import-corpus": "turn recordings and transcripts into a Lhotse cutset",
        "segment": "do the same, and cut long recordings into sentences, by a text, subtitles or a recogniser",
        "public-corpus": "download LJSpeech, LibriTTS or WenetSpeech4TTS, or prepare its cuts",
        "make-digits": "make the demo corpus of synthetic speech",
        "split": "shuffle a cutset, and hold out validation and test cuts",
        "clean": "take noise and echo out of the recordings that need it, and even out their levels",
        "features": "compute and store mel spectrograms",
        "vocabulary": "choose a text front end, and build its vocabulary",
        "align": "train the aligner, find token durations, and list suspect transcripts",
        "phrases": "cut aligned sentences into phrases at their pauses",
        "corpus-page": "write a page that describes a prepared corpus, and plays what was left out",
        "teacher-forced-mels": "store Tacotron's ground-truth-aligned mels, to fine-tune a vocoder on",
    },
    "Speech tokens": {
        "encode": "turn a recording into SpeechTokenizer's codes",
        "decode": "turn SpeechTokenizer's codes into audio",
        "score-codes": "measure a SpeechTokenizer's codebook usage and closeness to its teacher",
        "teacher-features": "extract or attach the features that SpeechTokenizer distils",
        "kmeans-tokenizer": "cluster a speech encoder's features into semantic tokens",
        "semantic-tokens": "extract semantic tokens for cuts",
    },
    "Helpers of the recipes' scripts": {
        "starting-point": "choose whether a voice adapts the base, another bundle or nothing, and record it",
        "asr-language": "print Whisper's code for a language",
        "once": "run a command unless it has already run on the same inputs",
        "recipe-library": "print the path of the shell functions that recipes source",
    },
}
COMMANDS = [command for group in GROUPS.values() for command in group]


@short_errors()
def main(args: Sequence[str] | None = None) -> None:
    name, *rest = (sys.argv[1:] if args is None else args) or ["--help"]
    if name in ("-h", "--help"):
        print("usage: tts-core COMMAND [--help], or tts-core --version")
        for heading, group in GROUPS.items():
            print(f"\n{heading}:", *(f"  {command:21}{summary}" for command, summary in group.items()), sep="\n")
        return
    if name == "--version":
        print(f"tts-core {version('tts-core')}")
        return
    log_to_console()
    spin_briefly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # transcripts get printed, whatever the locale
    if name not in COMMANDS:
        raise UserError(f"there is no command {name!r}: see tts-core --help")
    command = importlib.import_module(f"tts_core.cli.{name.replace('-', '_')}")
    adapt = getattr(command, "defaults_for", None)
    command.run(parse_flags(command.Flags, args=rest, prog=f"tts-core {name}", adapt=adapt))
