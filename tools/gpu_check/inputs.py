"""Finding and downloading the corpus and the ASR model."""

import subprocess
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache

from tools.gpu_check.config import RECIPE, Flags
from tools.gpu_check.runner import SkipReason
from tts_core.base.errors import UserError, first_line
from tts_core.base.files import atomic_folder

_TRANSCRIPTS = "festvox-ru/usr/share/festival/voices/russian/msu_ru_nsh_clunits/etc/txt.done.data"
_FETCH_HINT = "the same command with --fetch True downloads it"


def download_dir(flags: Flags) -> Path:
    return (flags.dl_dir or RECIPE.parent / "download").resolve()


def uses_miniature(flags: Flags) -> bool:
    return flags.is_rehearsal and flags.dl_dir is None


def lacks_corpus(flags: Flags) -> SkipReason | None:
    if uses_miniature(flags) or (download_dir(flags) / _TRANSCRIPTS).is_file():
        return None
    return SkipReason(
        f"for the corpus: there is no {download_dir(flags) / _TRANSCRIPTS}. Give --dl-dir, or {_FETCH_HINT}"
    )


def find_recogniser(flags: Flags) -> Path | None:
    for folder in (Path(flags.asr), _fetched_recogniser(flags)):
        if (folder / "config.json").is_file():
            return folder.resolve()
    try:
        weights = try_to_load_from_cache(flags.asr, "model.safetensors")
    except ValueError:  # a path, and not a name on the hub
        return None
    return Path(weights).parent if isinstance(weights, str) else None


def lacks_recogniser(flags: Flags) -> SkipReason | None:
    if find_recogniser(flags):
        return None
    return SkipReason(
        f"for the recogniser: {flags.asr} is neither in --dl-dir nor in the hub's cache, and {_FETCH_HINT}"
    )


def fetch(flags: Flags) -> None:
    if lacks_corpus(flags) and subprocess.run([RECIPE / "local/download.sh", download_dir(flags)]).returncode:
        raise UserError("the corpus could not be downloaded: see the message above")
    folder = _fetched_recogniser(flags)
    if not Path(flags.asr).is_dir() and not folder.is_dir():
        with atomic_folder(folder) as partial:
            try:
                snapshot_download(flags.asr, local_dir=partial, allow_patterns=["*.json", "*.txt", "model.safetensors"])
            except Exception as error:  # the hub client's errors share no base class
                raise UserError(f"the hub did not give {flags.asr}: {first_line(error)}") from error
    print(f"The inputs are in {download_dir(flags)}")


def _fetched_recogniser(flags: Flags) -> Path:
    return download_dir(flags) / Path(flags.asr).name
