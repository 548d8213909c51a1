"""Keeping a command's output off the files of a bundle."""

import json
from contextlib import suppress
from pathlib import Path

from tts_core.base.errors import UserError


def check_not_in_a_bundle(output: Path, flag: str) -> None:
    """Raises a UserError if a bundle lists `output` as one of its files.

    It looks at the folders above the file, so it holds for any bundle, however that is named or reached.
    """
    for path in (output.parent.resolve() / output.name, output.resolve()):  # the hub's cache holds links
        for folder in path.parents if path.exists() else ():
            with suppress(OSError, ValueError, KeyError, TypeError):
                config = json.loads((folder / "config.json").read_bytes())
                if "format_version" in config and any(_is_same(folder / name, path) for name in config["files"]):
                    raise UserError(
                        f"{flag} would overwrite {output}, a file of the bundle {folder}: give another name"
                    )


def _is_same(one: Path, other: Path) -> bool:
    return one.exists() and one.samefile(other)
