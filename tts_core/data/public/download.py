"""Downloading the missing folders of a corpus. A folder gets its final name only once it is complete."""

import shutil
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import writing
from tts_core.base.hub import hub_fault

_WENET_REPOSITORY = "Wenetspeech4TTS/WenetSpeech4TTS"
WENET_SUBSETS = ("Premium", "Standard", "Basic")
"""The quality subsets. Each one includes those before it."""
_WENET_FILE_LIST = "filelists/Basic_filelist.lst"


def download_ljspeech(corpus_dir: Path) -> None:
    if not corpus_dir.is_dir():
        from lhotse import recipes

        with _staging(corpus_dir) as staging:
            recipes.download_ljspeech(staging).rename(corpus_dir)


def download_libritts(corpus_dir: Path, parts: Sequence[str]) -> None:
    for part in parts:
        if not (corpus_dir / part).is_dir():
            from lhotse import recipes

            with _staging(corpus_dir / part) as staging:
                recipes.download_libritts(staging, dataset_parts=part)
                _move_new(staging / "LibriTTS", corpus_dir)  # the part, with the licence and the list of speakers


def download_wenetspeech4tts(corpus_dir: Path, subset: str) -> None:
    _wenet_file(corpus_dir, _WENET_FILE_LIST)
    for folder in wenet_folders(corpus_dir, subset):
        if not (corpus_dir / folder).is_dir():
            _unpack(_wenet_file(corpus_dir, f"{folder}.tar.gz"))


def wenet_folders(corpus_dir: Path, subset: str) -> list[str]:
    """Returns the folders that hold a subset's recordings, such as Premium/WenetSpeech4TTS_Premium_0."""
    return sorted({"/".join(path.split("/")[:2]) for _, path in wenet_recordings(corpus_dir, subset)})


def wenet_recordings(corpus_dir: Path, subset: str) -> Iterator[tuple[str, str]]:
    """Yields the id of each of a subset's recordings, and its path in the corpus: SUBSET/FOLDER/wavs/ID.wav."""
    wanted, listing = WENET_SUBSETS[: WENET_SUBSETS.index(subset) + 1], corpus_dir / _WENET_FILE_LIST
    if not listing.is_file():
        raise UserError(f"{listing} does not exist: run ./prepare.sh --stage 0, or check --dl-dir")
    with listing.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            match line.split():
                case [name, path] if path.startswith("../") and path.endswith(".wav"):
                    if path.split("/")[1] in wanted:
                        yield name, path.removeprefix("../")
                case [_, *_]:
                    raise UserError(f"{listing}, line {number}: expected an id and ../PATH.wav: download it again")


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """Yields a folder where Lhotse may download and delete. It is kept after a failure, so that a retry resumes."""
    staging = target.with_name(f".partial-{target.name}")
    staging.mkdir(parents=True, exist_ok=True)
    try:
        yield staging
    except (OSError, EOFError, HTTPException, tarfile.TarError, zlib.error) as error:
        raise UserError(
            f"cannot download {target}: {first_line(error)}\n"
            f"Run again to resume, delete {staging} to start afresh, or point --dl-dir at an unpacked copy"
        ) from error
    shutil.rmtree(staging)


def _wenet_file(corpus_dir: Path, name: str) -> Path:
    if not (corpus_dir / name).is_file():
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(_WENET_REPOSITORY, name, repo_type="dataset", local_dir=corpus_dir)
        except Exception as error:  # the hub client's errors share no base class
            raise UserError(
                f"{corpus_dir / name} is missing, and the hub did not give it: {hub_fault(error, _WENET_REPOSITORY)}\n"
                "If you have a copy of the corpus, point --dl-dir at it"
            ) from error
    return corpus_dir / name


def _unpack(archive: Path) -> None:
    print(f"Unpacking {archive}", flush=True)
    staging = archive.with_name(f".partial-{archive.name}")
    shutil.rmtree(staging, ignore_errors=True)  # a killed job's
    try:
        with writing(archive.parent), tarfile.open(archive) as packed:
            packed.extractall(staging, filter="data")
        _move_new(staging, archive.parent)
    except (EOFError, tarfile.TarError, zlib.error) as error:
        raise UserError(f"{archive} is damaged ({first_line(error)}): delete it, and run again") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _move_new(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir()):
        if not (target / path.name).exists():
            path.rename(target / path.name)
