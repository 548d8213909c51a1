"""Telling the user of flags that the model does not read."""

import logging
from collections.abc import Sequence
from dataclasses import fields, is_dataclass

from tts_core.base.flags import flag_values
from tts_core.infer.request import Request
from tts_core.synthesizers.config import SpeakConfig

# The parts of a request that only some models read, with the flag or keyword that gives each.
_REQUEST_FLAGS = {
    "prompt_audio": "--prompt-audio",
    "prompt_text": "--prompt-text",
    "prompt_tokens": "prompt_tokens",
    "duration_s": "--duration",
}
_PLAIN = Request("", "")

log = logging.getLogger(__name__)


def warn_of_unused(
    synthesizer: object,
    config: SpeakConfig,
    requests: Sequence[Request] = (_PLAIN,),
    given: Request = _PLAIN,
    seed: int = 0,
) -> None:
    """Warns of each flag that is not at its default, and has no effect on any of the requests.

    `given` holds the parts of the requests that came from flags. A synthesizer takes part by having a method
    `reads(request)`, which names the fields of `SpeakConfig` and `Request` that it uses, and `seed` if it samples.
    """
    reads = getattr(synthesizer, "reads", None)
    if reads is None or not requests:
        return
    flags = _changed_flags(config) | ({"--seed": "seed"} if seed else {})
    flags |= {flag: name for name, flag in _REQUEST_FLAGS.items() if getattr(given, name) is not None}
    used = set().union(*map(reads, requests))
    if unused := [flag for flag, name in flags.items() if name not in used]:
        verb = "has" if len(unused) == 1 else "have"
        log.warning("%s %s no effect with this model and input", ", ".join(unused), verb)


def speech_inputs(request: Request, *names: str) -> set[str]:
    """Returns `names` with what every model that generates speech reads. A duration overrides the speed."""
    overridden = set() if request.duration_s is None else {"speed"}
    return {*names, "vocoder", "compile", "seed"} - overridden


def _changed_flags(config: SpeakConfig) -> dict[str, str]:
    """Returns each flag that differs from its default, with the field of `config` that holds it."""
    values, defaults, flags = flag_values(config), flag_values(SpeakConfig()), {}
    for field in fields(config):
        value = getattr(config, field.name)
        for name in flag_values(value) if is_dataclass(value) else [field.name]:
            if values[name] != defaults[name]:
                flags[f"--{name.replace('_', '-')}"] = field.name
    return flags
