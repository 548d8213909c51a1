import hashlib
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

from tyro.conf import Positional

from tts_core.base.files import file_digest, read_text, write_text
from tts_core.base.job_arrays import array_task
from tts_core.base.sources import PACKAGE, code_digest
from tts_core.cli.main import main

_NO_EFFECT = {"--num-jobs", "--world-size", "--device"}  # flags that do not affect the result


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Run the command after --, unless its outputs exist and the command, its code and its inputs are as before."""

    needs: tuple[Path, ...] = ()
    """The files that the command reads. A folder stands for all the files below it. Missing paths are ignored."""
    makes: tuple[Path, ...]
    """The files or folders that the command writes. A hidden .done file is kept beside the first."""
    command: Positional[tuple[str, ...]]


def run(flags: Flags) -> None:
    stamp = flags.makes[0].with_name(f".{flags.makes[0].name}.done")
    inputs = [code_digest(_programs(flags.command)), *_digests(flags.needs)]
    words = tuple(word for before, word in pairwise(("", *flags.command)) if not {before, word} & _NO_EFFECT)
    # The key includes the output path, because manifests hold absolute paths and go stale when their folder moves.
    # It includes the version, because a release may require other libraries.
    key = hashlib.sha256(repr([version("tts-core"), words, inputs, str(stamp.resolve())]).encode()).hexdigest()
    if stamp.exists() and read_text(stamp) == key and all(path.exists() for path in flags.makes):
        print(f"{flags.makes[0]} is up to date")
        return
    stamp.unlink(missing_ok=True)  # so that a killed command is never taken as done
    if flags.command[:1] == ("tts-core",):
        main(flags.command[1:])  # which saves starting another Python, and exits if the command fails
    elif status := subprocess.run(flags.command, check=False).returncode:
        raise SystemExit(status if status > 0 else 128 - status)
    if not array_task():  # a task of a Slurm job array has done only its own shards
        write_text(stamp, key)


def _programs(command: tuple[str, ...]) -> Iterator[Path]:
    if command[:1] == ("tts-core",):
        paths = [PACKAGE / "cli" / f"{name.replace('-', '_')}.py" for name in command[1:2]]
    else:
        paths = [Path(word) for word in command[:2] if word.endswith((".py", ".sh"))]
    return filter(Path.is_file, paths)


def _digests(paths: Iterable[Path]) -> Iterator[tuple[str, str]]:
    for path in paths:
        if path.is_file():
            yield path.name, file_digest(path)
        elif path.is_dir():
            inside = (each for each in sorted(path.glob("[!.]*")) if not (each.is_symlink() and each.is_dir()))
            yield from _digests(inside)
