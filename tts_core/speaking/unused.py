"""Telling the user of flags that the model does not read."""

import logging
from collections.abc import Sequence
from dataclasses import fields, is_dataclass

from tts_core.base.flags import flag_values
from tts_core.infer.request import Request
from tts_core.speaking.pipeline import Pipeline
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import TEXT

_PLAIN = Request("", "")

log = logging.getLogger(__name__)


def warn_of_unused(
    pipeline: Pipeline, requests: Sequence[Request] = (_PLAIN,), given: Request = _PLAIN, seed: int = 0
) -> None:
    """Warns of each flag that is not at its default, and has no effect on any of the requests.

    `given` holds the parts of the requests that came from flags.
    """
    flags = _changed_flags(pipeline.config) | ({"--seed": "seed"} if seed else {})
    parts = {"prompt_audio": "--prompt-audio", "prompt_text": "--prompt-text", "duration_s": "--duration"}
    flags |= {parts.get(name, name): name for name in (*parts, "prompt_tokens") if getattr(given, name) is not None}
    reads = pipeline.reads
    used = {name for request in requests for name in reads - _overridden(request)}
    if pipeline.config.speaker and not any(pipeline.model.speaker(pipeline.config, each) for each in requests):
        used -= {"speaker"}  # it names a stored prompt, and the requests have their own
    if unused := [flag for flag, name in flags.items() if requests and name not in used]:
        verb = "has" if len(unused) == 1 else "have"
        log.warning("%s %s no effect with this model and input", ", ".join(unused), verb)


def _overridden(request: Request) -> set[str]:
    """A request's own settings override the flags. A duration also overrides the speed, and a recording to convert all
    that makes speech from text."""
    own = (name for name in ("speaker", "speed", "pitch", "seed") if getattr(request, name) is not None)
    of_text = () if request.source_audio is None else (*TEXT, "lm", "prompt_text")
    return {*own, *of_text} if request.duration_s is None else {*own, *of_text, "speed"}


def _changed_flags(config: SpeakConfig) -> dict[str, str]:
    """Returns each flag that differs from its default, with the field of `config` that holds it."""
    values, defaults, flags = flag_values(config), flag_values(SpeakConfig()), {}
    for field in fields(config):
        value = getattr(config, field.name)
        for name in flag_values(value) if is_dataclass(value) else [field.name]:
            if values[name] != defaults[name]:
                flags[f"--{name.replace('_', '-')}"] = field.name
    return flags
