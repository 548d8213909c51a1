"""Taking a voice that learned from cleaned recordings halfway back to its base.

Cleaned speech is blurred wherever the room hid it. The base still knows that detail, and the speaker lies mostly in the
speaker's vector. A stronger decay during training does less, since the model goes on fitting the blur.
"""

import logging
from dataclasses import replace
from pathlib import Path

from tts_core.checkpoint.bundle import Bundle, is_bundle, read_bundle
from tts_core.models.f5.flow import token_tables
from tts_core.specs.f5 import F5Spec
from tts_core.tasks.cleaner.marks import is_mostly_from_rooms
from tts_core.train.origin import Origin

_SHARE_OF_BASE = 0.5

log = logging.getLogger(__name__)


def halfway_to_base(voice: Bundle, train_cuts: Path | None, base_dir: Path | None, origin: Origin | None) -> Bundle:
    """Returns any voice as it is, unless it was adapted from a base and most of its cuts had a room taken out."""
    if not (origin and voice.blueprint.config.get("voices")):
        return voice
    if not (train_cuts and train_cuts.is_file() and is_mostly_from_rooms(train_cuts)):
        return voice
    if not (base_dir and is_bundle(base_dir) and _is_origin(base := read_bundle(base_dir), origin)):
        log.warning("the model that the run started from is no longer in %s, so the voice may sound duller", base_dir)
        return voice
    log.info("The recordings were cleaned, so the voice's backbone is averaged with that of %s", base_dir)
    own = token_tables(F5Spec.of(voice).arch)  # the base may never have heard this language's sounds
    averaged = {
        name: weight.lerp(base.weights[name].to(weight), _SHARE_OF_BASE)
        for name, weight in voice.weights.items()
        if name.startswith("transformer.") and "speaker_embed" not in name and name not in own
    }
    return replace(voice, weights={**voice.weights, **averaged})


def _is_origin(base: Bundle, origin: Origin) -> bool:
    firsts, sample = {float(weight.flatten()[0]) for weight in base.weights.values()}, origin["sample"] or []
    return 2 * sum(value in firsts for value in sample) > len(sample)
