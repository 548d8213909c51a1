"""A new Tacotron, fitted to the corpus."""

import logging
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import torch
from lhotse.cut import Cut

from tts_core.audio.mel import MELS
from tts_core.checkpoint.tacotron import TacotronSpec
from tts_core.checkpoint.vocoders import name_to_record, published_vocoder_for
from tts_core.data.features import cut_mel, stored_mel
from tts_core.data.manifests import transcript
from tts_core.errors import UserError
from tts_core.models.tacotron.architecture import SIZES, TacotronArchitecture
from tts_core.models.tacotron.model import Tacotron
from tts_core.synthesizers.tacotron import speaker_of
from tts_core.tasks.tacotron.config import TacotronFlags
from tts_core.text.tokenizer import Tokenizer

_CUTS_FOR_SPEAKERS = 20_000
_CUTS_TO_MEASURE = 64
_CHUNK_BYTES = (30, 300)  # least and most

log = logging.getLogger(__name__)


def build_model(flags: TacotronFlags) -> tuple[Tacotron, TacotronSpec]:
    config = flags.model
    cuts = list(islice(filter(flags.data.keeps, flags.data.cuts("train")), _CUTS_FOR_SPEAKERS))
    if not cuts:
        raise UserError("an epoch would be empty: no cut lies within --filter-min-duration and --filter-max-duration")
    tokens = config.tokens or flags.data.manifest_dir.resolve().parent / "lang" / "tokens.txt"
    if not tokens.is_file():
        raise UserError(f"{tokens} does not exist: run ./prepare.sh, or give --tokens")
    tokenizer, speakers = Tokenizer.load(tokens), _speakers(cuts)
    mel = MELS[config.mel] if config.mel else stored_mel(cuts[0]) or MELS["vocos"]
    vocoder = name_to_record(config.vocoder or published_vocoder_for(mel), mel)
    longest = max(len(transcript(cut).encode()) for cut in cuts)

    torch.manual_seed(flags.train.seed)
    counts = len(tokenizer.vocabulary), mel.num_mels, len(speakers) + 1, config.reduction_factor
    model = Tacotron(TacotronArchitecture(*counts, **SIZES[config.size]))
    frames = torch.cat([cut_mel(cut, mel, flags.data.on_the_fly_feats) for cut in cuts[:_CUTS_TO_MEASURE]])
    model.mel_mean.copy_(frames.mean(dim=0))
    model.mel_std.copy_((frames - model.mel_mean).std())
    chunk_bytes = min(max(longest, _CHUNK_BYTES[0]), _CHUNK_BYTES[1])
    return model, TacotronSpec(model.arch, mel, tokenizer, speakers, chunk_bytes, vocoder)


def _speakers(cuts: Sequence[Cut]) -> tuple[str, ...]:
    """Those with the most cuts first."""
    counts = Counter(filter(None, map(speaker_of, cuts)))
    if len(counts) > 1:
        log.info("Learning the voices of %d speakers", len(counts))
    return tuple(sorted(counts, key=lambda name: (-counts[name], name)))
