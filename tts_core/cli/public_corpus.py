from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.data.public import download
from tts_core.data.public.stamps import stamp

_FOLDERS = {"ljspeech": "LJSpeech-1.1", "libritts": "LibriTTS", "wenetspeech4tts": "WenetSpeech4TTS"}
_LIBRITTS_TRAIN = ("train-clean-100", "train-clean-360", "train-other-500")


@dataclass(frozen=True)
class Flags:
    """Download what is missing of a public corpus, or prepare its shuffled and disjoint train, valid and test cuts."""

    action: Positional[Literal["download", "prepare", "stamp"]]
    """stamp prints a hash that changes when any of the corpus's files does, for tts-core once."""
    corpus: Positional[Literal["ljspeech", "libritts", "wenetspeech4tts"]]
    dl_dir: Path = Path("../download")
    """The folder that holds LJSpeech-1.1, LibriTTS or WenetSpeech4TTS."""
    output_dir: Path = Path("../data/cuts")
    parts: str = ""
    """What to train on, by default everything. libritts: any of train-clean-100, train-clean-360 and
    train-other-500, in one argument. wenetspeech4tts: Premium, Standard or Basic, each larger than the last."""
    num_valid: int = 200
    """The number of validation cuts: from dev-clean for libritts, and held out of the training set for the others."""
    num_test: int = 500
    """The number of test cuts: from test-clean for libritts, and held out of the training set for the others."""
    num_jobs: int = 1
    """The number of processes that read libritts or wenetspeech4tts."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_valid", "num_test", "num_jobs")
        if self.corpus == "ljspeech" and self.parts:
            raise UserError("ljspeech has no --parts")


def run(flags: Flags) -> None:
    corpus_dir = flags.dl_dir.resolve() / _FOLDERS[flags.corpus]
    match flags.action:
        case "download":
            _download(flags, corpus_dir)
        case "prepare":
            _prepare(flags, corpus_dir)
        case "stamp":
            print(stamp([corpus_dir]))


def _download(flags: Flags, corpus_dir: Path) -> None:
    match flags.corpus:
        case "ljspeech":
            download.download_ljspeech(corpus_dir)
        case "libritts":
            download.download_libritts(
                corpus_dir, [part for parts in _libritts_parts(flags).values() for part in parts]
            )
        case "wenetspeech4tts":
            download.download_wenetspeech4tts(corpus_dir, _wenet_subset(flags))
    print(f"The corpus is in {corpus_dir}")


def _prepare(flags: Flags, corpus_dir: Path) -> None:
    from tts_core.data.public.cuts import Preparation  # Lhotse imports torch

    preparation = Preparation(corpus_dir, flags.output_dir, flags.num_valid, flags.num_test, flags.num_jobs)
    match flags.corpus:
        case "ljspeech":
            preparation.ljspeech()
        case "libritts":
            preparation.libritts(_libritts_parts(flags))
        case "wenetspeech4tts":
            preparation.wenetspeech4tts(_wenet_subset(flags))
    for split in SPLITS:
        durations = array("d", read_cuts(manifest_path(flags.output_dir, split)).durations())
        print(f"{split}: {len(durations)} cuts, {sum(durations) / 3600:.2f} hours")


def _libritts_parts(flags: Flags) -> dict[str, list[str]]:
    chosen = _chosen(flags.parts, _LIBRITTS_TRAIN) or list(_LIBRITTS_TRAIN)
    return {"train": chosen, "valid": ["dev-clean"], "test": ["test-clean"]}


def _wenet_subset(flags: Flags) -> str:
    return (_chosen(flags.parts, download.WENET_SUBSETS) or download.WENET_SUBSETS)[-1]


def _chosen(text: str, known: tuple[str, ...]) -> list[str]:
    names = set(text.lower().replace(",", " ").split())
    if unknown := names - set(map(str.lower, known)):
        raise UserError(f"--parts takes {', '.join(known)}; not {min(unknown)}")
    return [part for part in known if part.lower() in names]
