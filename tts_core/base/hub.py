"""Finding a model by its local path, or by its name on the Hugging Face hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tts_core.base.errors import UserError, first_line

_REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"


def find_folder(name: str | Path, patterns: Sequence[str] | None = None, repo_type: str = "model") -> Path:
    """Returns a local folder, or else downloads the files matching `patterns` from the repository `owner/name`."""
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
    """Returns a local file, or else downloads `owner/name/path/in/repository` from the hub."""
    if Path(name).is_file():
        return Path(name)
    match = re.fullmatch(rf"({_REPOSITORY})/(.+)", str(name))
    if not match or _looks_local(name):
        raise UserError(f"{name} is not a file")
    from huggingface_hub import hf_hub_download

    with _download_errors(name):
        return Path(hf_hub_download(match[1], match[2]))


def names_a_folder(path: Path) -> bool:
    """Returns whether `path` is a local folder or a hub repository (owner/name). A longer hub name is a file."""
    return path.is_dir() or (not path.exists() and len(path.parts) == 2 and path.suffix not in (".pt", ".safetensors"))


def _looks_local(name: str | Path) -> bool:
    """Returns whether the path's first part exists locally. A mistyped `exp/exprot` should not be sent to the hub."""
    return Path(Path(name).parts[0]).exists()


@contextmanager
def _download_errors(name: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client's errors share no base class
        raise UserError(f"{name} is not on this disk, and the hub did not give it: {first_line(error)}") from error
