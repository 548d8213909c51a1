"""A model by its path, or by its name on the Hugging Face hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tts_core.base.errors import UserError, first_line

_REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"


def find_folder(name: str | Path, patterns: Sequence[str] | None = None, repo_type: str = "model") -> Path:
    """A local folder, or else the files matching `patterns` of the repository `owner/name`."""
    if Path(name).is_dir():
        return Path(name)
    if not re.fullmatch(_REPOSITORY, str(name)) or _looks_local(name):
        raise UserError(f"{name} is not a folder")
    from huggingface_hub import snapshot_download

    with _download_errors(name):
        return Path(
            snapshot_download(str(name), repo_type=repo_type, allow_patterns=list(patterns) if patterns else None)
        )


def find_file(name: str | Path) -> Path:
    """A local file, or else the hub's `owner/name/path/in/repository`."""
    if Path(name).is_file():
        return Path(name)
    match = re.fullmatch(rf"({_REPOSITORY})/(.+)", str(name))
    if not match or _looks_local(name):
        raise UserError(f"{name} is not a file")
    from huggingface_hub import hf_hub_download

    with _download_errors(name):
        return Path(hf_hub_download(match[1], match[2]))


def names_a_folder(path: Path) -> bool:
    """On the hub, owner/name is a repository, and anything longer is a file in one."""
    return path.is_dir() or (not path.exists() and len(path.parts) == 2 and path.suffix not in (".pt", ".safetensors"))


def _looks_local(name: str | Path) -> bool:
    """A mistyped `exp/exprot` should not be sent to the hub."""
    return Path(Path(name).parts[0]).exists()


@contextmanager
def _download_errors(name: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client's errors share no base class
        raise UserError(f"{name} is not on this disk, and the hub did not give it: {first_line(error)}") from error
