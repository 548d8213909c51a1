"""Building a new Tacotron for the corpus's vocabulary, speakers and mel statistics."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from lhotse.cut import Cut

from tts_core.checkpoint.store import newest_checkpoint
from tts_core.data.features import choose_mel, mel_statistics
from tts_core.data.manifests import any_transcript, speaker_of
from tts_core.models.tacotron.architecture import SIZES, TacotronArchitecture
from tts_core.models.tacotron.model import Tacotron
from tts_core.pretrained.vocoders import published_vocoder_for, vocoder_to_record
from tts_core.specs.tacotron import TacotronSpec
from tts_core.tasks.tacotron.config import TacotronTaskConfig
from tts_core.text.tokenizer import Tokenizer

_CUTS_TO_SURVEY = 20_000
_CUTS_TO_MEASURE = 64
_CHUNK_BYTES = (30, 300)  # lower and upper limit

log = logging.getLogger(__name__)


def build_model(flags: TacotronTaskConfig) -> tuple[Tacotron, TacotronSpec]:
    config = flags.model
    cuts = flags.data.first_cuts("train", _CUTS_TO_SURVEY)
    tokenizer, speakers = Tokenizer.load(flags.data.tokens_path(config.tokens)), _speakers(flags, cuts)
    mel = choose_mel(config.mel, cuts[0])
    vocoder = vocoder_to_record(config.vocoder or published_vocoder_for(mel), mel)
    longest = max(len(any_transcript(cut).encode()) for cut in cuts)

    torch.manual_seed(flags.train.seed)
    counts = len(tokenizer.vocabulary), mel.num_mels, len(speakers) + 1, config.reduction_factor
    model = Tacotron(TacotronArchitecture(*counts, **SIZES[config.size], encoder_dropout=config.encoder_dropout))
    model.mel_mean, model.mel_std = mel_statistics(cuts[:_CUTS_TO_MEASURE], mel, flags.data.on_the_fly_feats)
    chunk_bytes = min(max(longest, _CHUNK_BYTES[0]), _CHUNK_BYTES[1])
    return model, TacotronSpec(model.arch, mel, tokenizer, speakers, chunk_bytes, vocoder)


def _speakers(flags: TacotronTaskConfig, first_cuts: Sequence[Cut]) -> tuple[str, ...]:
    speakers = _by_count(first_cuts)
    if len(first_cuts) == _CUTS_TO_SURVEY:
        # A stored run may have embeddings for just the first cuts' speakers, and keeps those.
        resumed = newest_checkpoint(flags.train.exp_dir)
        config = resumed[1].get("blueprint", {}).get("config", {}) if resumed else {}
        if config.get("architecture", {}).get("speakers") != list(speakers):
            speakers = _by_count(filter(flags.data.keeps, flags.data.cuts("train")))
    if len(speakers) > 1:
        log.info("Learning the voices of %d speakers", len(speakers))
    return speakers


def _by_count(cuts: Iterable[Cut]) -> tuple[str, ...]:
    """Returns the speakers' names, those with the most cuts first."""
    counts = Counter(filter(None, map(speaker_of, cuts)))
    return tuple(sorted(counts, key=lambda name: (-counts[name], name)))
