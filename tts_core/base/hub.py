"""Finding a model by its local path, or by its name on the Hugging Face hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tts_core.base.errors import UserError, first_line

# `Path` turns hf:// into hf:/.
_HUB_NAME = re.compile(r"(?P<scheme>hf://?(?:datasets/)?)?(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<path>.*))?")
_WEIGHT_SUFFIXES = (".pt", ".safetensors", ".onnx")
_MAX_LISTED = 20


class _HubName(NamedTuple):
    repository: str
    path: str
    """The file or subfolder, or "" for the whole repository."""


def find_folder(name: str | Path, patterns: Sequence[str] | None = None, repo_type: str = "model") -> Path:
    """Returns a local folder, or else downloads the files matching `patterns` from `owner/name[/subfolder]`.

    If no file of a subfolder matches, the returned folder may not exist.
    """
    if Path(name).is_dir():
        return Path(name)
    if not (found := _hub_name(name)):
        raise UserError(f"{name} is not a folder")
    from huggingface_hub import snapshot_download

    wanted = [f"{found.path}/{pattern}" if found.path else pattern for pattern in patterns or ["*"]]
    with _download_errors(name, found):
        return Path(snapshot_download(found.repository, repo_type=repo_type, allow_patterns=wanted), found.path)


def find_file(name: str | Path) -> Path:
    """Returns a local file, or else downloads `owner/name/path/in/repository` from the hub."""
    if Path(name).is_file():
        return Path(name)
    if not (found := _hub_name(name)) or not found.path:
        raise UserError(f"{name} is not a file")
    from huggingface_hub import hf_hub_download

    with _download_errors(name, found):
        return Path(hf_hub_download(found.repository, found.path))


def is_hub_name(name: str | Path) -> bool:
    return _hub_name(name) is not None


def names_a_folder(path: Path) -> bool:
    """Returns whether `path` is a local folder, a hub repository, or a subfolder of one, which has no suffix."""
    if path.exists():
        return path.is_dir()
    found = _hub_name(path)
    if found and found.path:
        return not path.suffix[1:2].isalpha()
    return (bool(found) or len(path.parts) == 2) and path.suffix not in _WEIGHT_SUFFIXES


def files_hint(name: str | Path) -> str:
    """Returns the lines for the end of an error that list the models in a folder or a repository, if it has any.

    A model is a file of weights, or a subfolder with a config.json.
    """
    root, files = Path(name), []
    if root.is_dir():
        files = [path.relative_to(root).as_posix() for pattern in ("*", "*/*") for path in root.glob(pattern)]
    elif found := _hub_name(name):
        from huggingface_hub import list_repo_files

        root = Path(found.repository)
        with suppress(Exception):  # the error that this explains is the one to show
            files = list_repo_files(found.repository)
        files = [file for file in files if file.startswith(f"{found.path}/")] or files
    folders = {file.removesuffix("/config.json") for file in files if file.endswith("/config.json")}
    weights = {file for file in files if file.endswith(_WEIGHT_SUFFIXES) and file.rpartition("/")[0] not in folders}
    lines = [str(root / model) for model in sorted(folders | weights)]
    if len(lines) > _MAX_LISTED:
        lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED} more"]
    return "\n  ".join([". These are there:", *lines]) if lines else ""


def hub_fault(error: Exception, repository: str) -> str:
    """Returns the cause of an error of the hub's client, and the cure if there is one."""
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return f"{repository} is gated: accept its terms on its page of the hub, and run hf auth login"
    is_unauthorized = isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 401
    if isinstance(error, errors.RepositoryNotFoundError) or is_unauthorized:  # the hub does not tell the two apart
        return f"there is no public repository {repository}: check the name, or if it is private, run hf auth login"
    if isinstance(error, errors.LocalEntryNotFoundError):
        cause = first_line(error.__cause__) if error.__cause__ else "HF_HUB_OFFLINE is set"
        return f"it cannot be reached ({cause}). Run again with a connection, or name a local copy"
    if isinstance(error, errors.EntryNotFoundError):
        return f"{repository} has no such file{files_hint(f'hf://{repository}')}"
    return " ".join(str(error).split()) or type(error).__name__


def _hub_name(name: str | Path) -> _HubName | None:
    match = _HUB_NAME.fullmatch(str(name))
    # A mistyped `exp/exprot` should not be sent to the hub.
    if not match or (not match["scheme"] and Path(Path(name).parts[0]).exists()):
        return None
    path = (match["path"] or "").strip("/")
    return None if ".." in path.split("/") else _HubName(match["repository"], path)


@contextmanager
def _download_errors(name: str | Path, found: _HubName) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client's errors share no base class
        fault = hub_fault(error, found.repository)
        raise UserError(f"{name} is not on this disk, and the hub did not give it: {fault}") from error
