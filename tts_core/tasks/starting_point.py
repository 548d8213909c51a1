"""What a voice starts from: the base that ships, a bundle of the user's, or nothing. It is recorded with the data.

The data folder gets its own copy of the bundle, so that a run can be resumed after the project has moved, the
installation has been upgraded, or the original has been exported anew.
"""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from tts_core.audio.config import MelName
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_folder, file_digest, read_text, to_json, write_text
from tts_core.base.flags import Device
from tts_core.base.hub import find_folder
from tts_core.data.manifests import manifest_path
from tts_core.pretrained import shipped
from tts_core.runtime.config import LaunchConfig
from tts_core.text.languages import text_config_for
from tts_core.text.tokenizer import Frontend

PRETRAINED = "pretrained"
"""The folder, in the data folder, of the bundle to start from. There is none for a voice from scratch."""
_RECORD = "start.json"
_CONFIG = "config.json"
_SPEAKERS_KEY = "num_speakers"
_HOURS_FOR_A_LARGER_MODEL = 3


@dataclass(frozen=True, kw_only=True)
class StartFlags:
    """Choose the model that a voice starts from, and keep a copy of it in DATA_DIR/pretrained.

    By default that is the base that ships, wherever it can serve. The choice stands until another is asked for.
    """

    data_dir: Path
    """The folder of prepare.sh, with corpus/cuts.jsonl.gz."""
    language: str | None = None
    """The code of the corpus's language."""
    frontend: Frontend | None = None
    """The front end, if not the language's."""
    mel: MelName = "vocos"
    from_scratch: bool | None = None
    """True trains a new model. False adapts the base, as it is installed now."""
    pretrained_model_path: str | None = None
    """Start from this bundle instead."""
    device: Device = "auto"
    """The device that will train. With hours of speech, a GPU trains a larger model from scratch."""

    def __post_init__(self) -> None:
        if self.from_scratch and self.pretrained_model_path:
            raise UserError("give either --from-scratch True or --pretrained-model-path")


@dataclass(frozen=True)
class Start:
    kind: Literal["base", "bundle", "scratch", "unserved"]
    """An unserved voice trains from scratch only for as long as its settings rule out the base."""
    description: str


_BASE = Start("base", "Adapting the base. --from-scratch True trains a new model instead")


def choose_start(flags: StartFlags, speech_s: float) -> Start:
    """Decides, brings the copy of the bundle into line, and records the decision."""
    record, copy = flags.data_dir / _RECORD, flags.data_dir / PRETRAINED
    recorded = _read(record)
    start = _decide(flags, recorded, speech_s)
    is_new = not recorded or start.kind != recorded.kind
    if start.kind in ("scratch", "unserved"):
        if recorded and recorded.kind in ("base", "bundle"):
            shutil.rmtree(copy, ignore_errors=True)
    elif flags.pretrained_model_path:
        _copy_own(_checked_folder(flags.pretrained_model_path), copy, recorded)
    elif start.kind == "base" and (is_new or flags.from_scratch is False or not copy.is_dir()):
        if not (shipped.BASE / _CONFIG).is_file():
            raise UserError(f"the base is missing from {shipped.BASE}: reinstall tts-core, or give --from-scratch True")
        _copy_own(shipped.BASE, copy, recorded)
    elif not copy.is_dir():
        raise UserError(f"{copy} is gone: give --pretrained-model-path again")
    if start != recorded:
        write_text(record, to_json(asdict(start)))
    return start


def recorded_bundle(data_dir: Path) -> Path | None:
    """Returns the bundle that the data was prepared for, if there is one."""
    start = _read(data_dir / _RECORD)
    return data_dir / PRETRAINED if start and start.kind in ("base", "bundle") else None


def has_speaker_vectors(bundle: Path) -> bool:
    """Returns whether the bundle is the base or one like it, such as a voice adapted from it. It needs no torch."""
    try:
        return bool(json.loads(read_text(bundle / _CONFIG))["architecture"].get(_SPEAKERS_KEY))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{bundle / _CONFIG} is not the config of a tts-core bundle") from error


def copy_folder(source: Path, target: Path) -> None:
    """Makes `target` a copy of `source`. If it is one already, it is left alone, since other jobs may be reading it."""
    if (wanted := _digests(source)) != _digests(target):
        with atomic_folder(target) as partial:
            for name in wanted:  # not copytree, which would keep the permissions of a read-only installation
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source / name, partial / name)


def _decide(flags: StartFlags, recorded: Start | None, speech_s: float) -> Start:
    if flags.pretrained_model_path:
        return Start("bundle", f"Starting from a copy of {flags.pretrained_model_path}")
    if flags.from_scratch:
        return _from_scratch("as --from-scratch True asked")
    if flags.from_scratch is None:
        if recorded and recorded.kind in ("bundle", "scratch"):
            return recorded
        if not recorded and manifest_path(flags.data_dir / "cuts", "train").exists():
            return _from_scratch("as this data was prepared for")  # so that its runs still resume
    if obstacle := _obstacle(flags):
        if flags.from_scratch is False:
            raise UserError(f"{obstacle}: change that, or leave out --from-scratch False")
        return Start("unserved", f"Training from scratch, since {obstacle}")
    is_undecided = flags.from_scratch is None and not (recorded and recorded.kind == "base")
    if is_undecided and speech_s >= 3600 * _HOURS_FOR_A_LARGER_MODEL and LaunchConfig(device=flags.device).on_gpu:
        return _from_scratch(f"since a GPU and {speech_s / 3600:.1f} hours of speech allow a larger model")
    return _BASE


def _from_scratch(reason: str) -> Start:
    return Start("scratch", f"Training from scratch, {reason}. --from-scratch False adapts the base instead")


def _obstacle(flags: StartFlags) -> str | None:
    """Says why the base cannot serve these settings."""
    if flags.mel != "vocos":
        return f"the base has the vocos mel, and not --mel {flags.mel}"
    if not flags.language:
        return "the base reads phonemes, and --language none gives none"
    if flags.frontend not in (None, "espeak"):
        return f"the base reads espeak's phonemes, and not --frontend {flags.frontend}"
    if not flags.frontend and (usual := text_config_for(flags.language).frontend) != "espeak":
        return f"the base reads espeak's phonemes, and --language {flags.language} takes --frontend {usual}"
    return None


def _read(record: Path) -> Start | None:
    try:
        return Start(**json.loads(read_text(record))) if record.exists() else None
    except (ValueError, TypeError) as error:
        raise UserError(f"{record} is damaged: delete it, and run ./prepare.sh with --from-scratch") from error


def _copy_own(source: Path, copy: Path, recorded: Start | None) -> None:
    """Replaces only a copy that this module made."""
    is_ours = recorded and recorded.kind in ("base", "bundle")
    if copy.exists() and not is_ours and _digests(copy) not in ({}, _digests(source)):
        raise UserError(f"{copy} is in the way of the model to start from: move it")
    copy_folder(source, copy)


def _checked_folder(name: str) -> Path:
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.specs.f5 import F5Spec

    F5Spec.of(read_bundle(name))  # which also downloads it
    return find_folder(name, [_CONFIG])


def _digests(folder: Path) -> dict[Path, str]:
    return {path.relative_to(folder): file_digest(path) for path in folder.rglob("*") if path.is_file()}
