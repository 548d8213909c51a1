"""Bringing a stored config up to the current format. It is done on reading, so no other code knows an older one."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

UNRECORDED = "unrecorded"
"""Stands for a value that an older file does not have, and that cannot be known. It matches any other."""

# For each kind of model, the keys that older files may lack, with the values that their absence meant. These are facts
# about stored files, so they must not follow a change of the defaults.
_F5 = {
    "architecture": {"pitch": False, "num_speakers": 0},
    "sampling": {"num_steps": 32, "cfg_strength": 2.0, "noise_scale": 1.0, "contrast": 1.0},
}
_IMPLIED: dict[str, dict[str, Any]] = {
    "f5": _F5,
    "token_f5": _F5,
    "llm_f5": _F5,
    "aligner": {"architecture": {"room_dim": 0}},
    "tacotron": {"architecture": {"encoder_dropout": 0.5}},
    "speech_lm": {"reads_prompt": True},
    "kmeans_tokenizer": {"pad_to_window": True},
}


def upgrade(config: dict[str, Any]) -> None:
    """Changes the config of a bundle or a checkpoint in place. A current one stays as it is."""
    _fill(config, _IMPLIED.get(str(config.get("kind")), {}))
    # This digest also covered the teacher's config as it was then written, so it cannot be computed again.
    if isinstance(teacher := config.get("teacher"), dict) and teacher.pop("digest", None):
        teacher["weights_digest"] = UNRECORDED


def _fill(config: dict[str, Any], implied: Mapping[str, Any]) -> None:
    for key, value in implied.items():
        if isinstance(config.setdefault(key, deepcopy(value)), dict):
            _fill(config[key], value)
