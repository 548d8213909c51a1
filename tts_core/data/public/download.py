"""Downloading the missing folders of a corpus. A folder gets its final name only once it is complete."""

import shutil
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import read_text

_WENET_REPOSITORY = "Wenetspeech4TTS/WenetSpeech4TTS"
WENET_SUBSETS = ("Premium", "Standard", "Basic")
"""The quality subsets. Each one includes those before it."""
_WENET_FILE_LIST = "filelists/Basic_filelist.lst"
_WENET_LISTS = (_WENET_FILE_LIST, *(f"DNSMOS_P808Scores/{subset}_DNSMOS.lst" for subset in WENET_SUBSETS))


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
    for name in _WENET_LISTS:
        _wenet_file(corpus_dir, name)
    for folder in wenet_folders(corpus_dir, subset):
        if not (corpus_dir / folder).is_dir():
            _unpack(_wenet_file(corpus_dir, f"{folder}.tar.gz"))


def wenet_folders(corpus_dir: Path, subset: str) -> list[str]:
    """Returns the folders that hold a subset's recordings, such as Premium/WenetSpeech4TTS_Premium_0."""
    wanted = WENET_SUBSETS[: WENET_SUBSETS.index(subset) + 1]
    # A line is: ID ../SUBSET/FOLDER/wavs/ID.wav
    places = {tuple(line.split("/")[1:3]) for line in read_text(corpus_dir / _WENET_FILE_LIST).splitlines()}
    return sorted("/".join(place) for place in places if place and place[0] in wanted)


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
                f"{corpus_dir / name} is missing, and the hub did not give it: {first_line(error)}\n"
                f"Accept the terms of {_WENET_REPOSITORY} and run hf auth login, or point --dl-dir at a copy"
            ) from error
    return corpus_dir / name


def _unpack(archive: Path) -> None:
    print(f"Unpacking {archive}", flush=True)
    with TemporaryDirectory(dir=archive.parent, prefix=".partial-") as staging:
        try:
            with tarfile.open(archive) as packed:
                packed.extractall(staging, filter="data")
        except (EOFError, tarfile.TarError, zlib.error) as error:
            raise UserError(f"{archive} is damaged ({first_line(error)}): delete it, and run again") from error
        _move_new(Path(staging), archive.parent)


def _move_new(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir()):
        if not (target / path.name).exists():
            path.rename(target / path.name)
