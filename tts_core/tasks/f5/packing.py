"""Turning a trained base into the small bundle that ships."""

from collections.abc import Mapping
from dataclasses import replace

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.weights import Weights, with_nearest_rows
from tts_core.models.f5.flow import token_tables
from tts_core.specs.f5 import F5Spec
from tts_core.specs.speakers import Speakers, check_speaker
from tts_core.specs.vocoder import StoredVocoder, default_vocoder, with_own_vocoder
from tts_core.tasks.f5.speakers import with_speaker_rows


def packed(bundle: Bundle, voices: Mapping[str, str]) -> Bundle:
    """Returns the bundle in half precision, with only these voices: new names for its speakers, the default first."""
    spec = F5Spec.of(bundle)
    if not (old := spec.speakers) or not spec.aligner:
        raise UserError(f"{bundle.source} has no speaker vectors: train it with --speaker-vectors True")
    for speaker in voices.values():
        check_speaker(speaker, old.names)
    languages = {name: old.languages[speaker] for name, speaker in voices.items()}
    new = Speakers(languages, default=next(iter(voices)), are_stock=True)
    weights = with_speaker_rows(bundle.weights, [old.row_of(voices[name]) for name in new.names])
    weights = with_nearest_rows(weights, token_tables(spec.arch), spec.tokenizer.vocabulary, spec.tokenizer.vocabulary)
    aligner = replace(spec.aligner, weights=_halved(spec.aligner.weights))
    spec = replace(spec, arch=replace(spec.arch, num_speakers=len(voices)), speakers=new, aligner=aligner)
    result = Bundle(spec.blueprint(), _halved(weights), bundle.source)
    if isinstance(vocoder := default_vocoder(bundle), StoredVocoder):
        return with_own_vocoder(result, vocoder._replace(weights=_halved(vocoder.weights)))
    return result


def _halved(weights: Weights) -> Weights:
    return {name: weight.half() if weight.is_floating_point() else weight for name, weight in weights.items()}
