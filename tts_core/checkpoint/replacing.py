"""Writing a bundle where another may lie. A run replaces its own exports, and any other model is set aside."""

import logging
from itertools import count
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, restore_folder
from tts_core.checkpoint.bundle import WEIGHTS, Bundle, is_bundle, read_bundle, weights_digest, write_bundle

_EXPORTED = ".exported"
"""In a run's folder, the digest of each set of weights that it has exported into that folder."""

log = logging.getLogger(__name__)


def replace_bundle(folder: Path, bundle: Bundle, exp_dir: Path | None = None) -> None:
    """Writes `bundle`, which comes from the run in `exp_dir`, if from any. Another model is kept beside `folder`."""
    restore_folder(folder)
    digest, exported, backup = weights_digest(bundle.weights), _exported(exp_dir), None
    if is_bundle(folder) and (folder / WEIGHTS).is_file() and not _may_go(folder, bundle, digest, exported):
        names = (Path(f"{folder.resolve()}-set-aside-{number}") for number in count(1))
        backup = next(name for name in names if not name.exists())
    write_bundle(folder, bundle, backup)
    if backup:
        log.warning("%s held another model, which is now in %s", folder, backup)
    # An export to elsewhere writes nothing into the run, which may be read-only.
    if exp_dir and digest not in exported and folder.resolve().is_relative_to(exp_dir.resolve()):
        with (exp_dir / _EXPORTED).open("a") as file:
            file.write(f"{digest}\n")


def forget_exports(exp_dir: Path) -> None:
    """For a new run in the folder of a deleted one, whose bundle is then all that is left of it."""
    (exp_dir / _EXPORTED).unlink(missing_ok=True)


def _exported(exp_dir: Path | None) -> list[str]:
    return read_text(exp_dir / _EXPORTED).split() if exp_dir and (exp_dir / _EXPORTED).is_file() else []


def _may_go(folder: Path, new: Bundle, new_digest: str, exported: list[str]) -> bool:
    try:
        old = read_bundle(folder)
    except UserError:
        return False
    # Two voices may share their weights, and differ in their prompts.
    is_contained = old.blueprint.files.items() <= new.blueprint.files.items()
    return (digest := weights_digest(old.weights)) in exported or (digest == new_digest and is_contained)
