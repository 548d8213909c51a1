"""Taking an adapted voice part of the way back to its base.

A small corpus teaches the backbone its accidents, and cleaned speech is also blurred wherever the room hid it. The base
still knows that detail, and the speaker lies mostly in the speaker's vector. A stronger decay during training does
less, since the model goes on fitting them.
"""

import logging
from dataclasses import replace
from pathlib import Path

from tts_core.checkpoint.bundle import Bundle, is_bundle, read_bundle
from tts_core.models.f5.flow import token_tables
from tts_core.specs.f5 import F5Spec
from tts_core.tasks.cleaner.marks import is_mostly_from_rooms
from tts_core.train.origin import Origin

_SHARE_OF_BASE, _SHARE_AFTER_CLEANING = 0.25, 0.5
_MAX_UPDATES = 5000  # a longer run may have gone too far for the weights in between to work

log = logging.getLogger(__name__)


def towards_base(
    voice: Bundle, updates: int, train_cuts: Path | None, base_dir: Path | None, origin: Origin | None
) -> Bundle:
    """Returns any model as it is, unless it has speaker vectors and was adapted from another."""
    if not (origin and voice.blueprint.config.get("voices")):
        return voice
    is_cleaned = train_cuts and train_cuts.is_file() and is_mostly_from_rooms(train_cuts)
    if updates > _MAX_UPDATES and not is_cleaned:
        return voice
    if not (base_dir and is_bundle(base_dir) and _is_origin(base := read_bundle(base_dir), origin)):
        log.warning("%s is not the bundle that the run started from, and without that the voice is duller", base_dir)
        return voice
    share = _SHARE_AFTER_CLEANING if is_cleaned else _SHARE_OF_BASE
    log.info("The voice's backbone is averaged with that of %s, which gets a share of %g", base_dir, share)
    own = token_tables(F5Spec.of(voice).arch)  # the base may never have heard this language's sounds
    averaged = {
        name: weight.lerp(base.weights[name].to(weight), share)
        for name, weight in voice.weights.items()
        if name.startswith("transformer.") and "speaker_embed" not in name and name not in own
    }
    return replace(voice, weights={**voice.weights, **averaged})


def _is_origin(base: Bundle, origin: Origin) -> bool:
    firsts, sample = {float(weight.flatten()[0]) for weight in base.weights.values()}, origin["sample"] or []
    return 2 * sum(value in firsts for value in sample) > len(sample)
