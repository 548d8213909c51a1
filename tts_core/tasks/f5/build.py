"""The model that a run starts from: new, or pretrained and fitted to the corpus."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import torch
from lhotse.cut import Cut

from tts_core.audio.config import MELS, MelConfig
from tts_core.audio.edit import rms, trim_silence
from tts_core.audio.io import wav_bytes
from tts_core.checkpoint.bundle import Bundle, read_bundle
from tts_core.checkpoint.continuation import Continuation
from tts_core.checkpoint.f5 import ALIGNER_FOLDER, AlignerSpec, F5Spec, StoredPrompt, TokenF5Spec
from tts_core.checkpoint.pretrained import Pretrained, read_pretrained
from tts_core.checkpoint.vocoders import BIGVGAN_V2, GRIFFIN_LIM, vocoder_to_record
from tts_core.checkpoint.weights import grow_rows, load_weights
from tts_core.data.features import choose_mel, cut_audio, mel_statistics
from tts_core.data.manifests import any_transcript, transcript
from tts_core.data.semantic import cut_tokens, tokenizer_of
from tts_core.errors import UserError
from tts_core.models.f5.architecture import ALIGNED, SIZES, F5Architecture, Variant
from tts_core.models.f5.flow import F5
from tts_core.tasks.f5.config import F5Flags
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import describe

_CUTS_TO_MEASURE = 64
_PROMPT_S = (2.0, 5.0, 10.0)  # shortest, best and longest

log = logging.getLogger(__name__)


class Start(NamedTuple):
    model: F5
    spec: F5Spec | TokenF5Spec
    continuation: Continuation | None = None


def build_model(flags: F5Flags) -> Start:
    cuts = flags.data.first_cuts("train", _CUTS_TO_MEASURE)
    if flags.model.continue_training and not flags.model.pretrained_model_path:
        raise UserError("--continue-training True needs --pretrained-model-path")
    torch.manual_seed(flags.train.seed)
    name = flags.model.pretrained_model_path
    old = read_pretrained(name, flags.model.hints, flags.model.continue_training) if name else None
    build = _of_tokens if flags.model.use_cosyvoice_semantic_token else _of_text
    model, spec = build(flags, cuts, old)
    if old:
        arch = model.arch
        log.info("%s keeps its architecture: %s, %d blocks of width %d", name, arch.conditioning, arch.depth, arch.dim)
    model.transformer.checkpoint_activations = flags.model.checkpoint_activations
    vocoder = vocoder_to_record(flags.model.vocoder, spec.mel) if flags.model.vocoder else spec.vocoder
    recorded = [cut for cut in cuts if cut.has_recording]
    spec = _with_voice(replace(spec, vocoder=vocoder), recorded, flags.model.store_prompt)
    return Start(model, spec, old.continuation if old else None)


def _of_text(flags: F5Flags, cuts: Sequence[Cut], old: Pretrained | None) -> tuple[F5, F5Spec]:
    if old:
        model, spec = _grown(flags, old)
    else:
        tokenizer = _corpus_tokenizer(flags, TextConfig(frontend=flags.model.hints.frontend or "char"))
        model, mel = _new(flags, cuts, len(tokenizer.vocabulary), "v1")
        spec = F5Spec(model.arch, mel, tokenizer, _vocoder_for(mel))
    return model, replace(spec, aligner=_aligner(flags, spec))


def _of_tokens(flags: F5Flags, cuts: Sequence[Cut], old: Pretrained | None) -> tuple[F5, TokenF5Spec]:
    tokens, source = tokenizer_of(cuts[0])
    if old:
        name = str(flags.model.pretrained_model_path)
        if not isinstance(old.spec, TokenF5Spec):
            raise UserError(f"{name} is a model of text, so it cannot be trained with --use-cosyvoice-semantic-token")
        old.spec.tokens.check_same(tokens, str(flags.data.manifest_dir))
        load_weights(model := F5(old.spec.arch), old.weights, name)
        return model, replace(old.spec, tokens=tokens, tokenizer=source)
    is_padded = flags.model.conditioning == "padded"
    if is_padded and flags.model.hints.variant == "v1":
        raise UserError("--variant v1 zeroes the fillers, which are most frames of semantic tokens: use v0")
    model, mel = _new(flags, cuts, tokens.vocab_size, "v0" if is_padded else "v1")
    return model, TokenF5Spec(model.arch, mel, tokens, source, _vocoder_for(mel))


def _corpus_tokenizer(flags: F5Flags, default: TextConfig) -> Tokenizer:
    return Tokenizer.load(flags.data.tokens_path(flags.model.tokens), default)


def _new(flags: F5Flags, cuts: Sequence[Cut], vocab_size: int, default_variant: Variant) -> tuple[F5, MelConfig]:
    config, hints = flags.model, flags.model.hints
    mel = choose_mel(hints.mel, cuts[0])
    chosen = {"dim": config.decoder_dim, "heads": config.nhead, "depth": config.num_decoder_layers}
    settings: dict[str, Any] = SIZES[config.size] | {name: value for name, value in chosen.items() if value}
    settings |= ALIGNED if config.conditioning == "aligned" else {}
    model = F5(F5Architecture(vocab_size, num_mels=mel.num_mels, variant=hints.variant or default_variant, **settings))
    if model.arch.normalize_mel:
        model.mel_mean, model.mel_std = mel_statistics(cuts, mel, flags.data.on_the_fly_feats)
    return model, mel


def _vocoder_for(mel: MelConfig) -> str:
    return BIGVGAN_V2 if mel == MELS["bigvgan"] else GRIFFIN_LIM


def _grown(flags: F5Flags, old: Pretrained) -> tuple[F5, F5Spec]:
    """With the tokens of the corpus that it lacks."""
    name = str(flags.model.pretrained_model_path)
    if not isinstance(old.spec, F5Spec):
        raise UserError(f"{name} is a model of semantic tokens: give --use-cosyvoice-semantic-token True")
    ours, theirs = _corpus_tokenizer(flags, old.spec.tokenizer.config), old.spec.tokenizer
    if (ours.config, ours.sentencepiece_model) != (theirs.config, theirs.sentencepiece_model):
        # The model's front end decides what the tokens are, so the corpus's own list does not apply.
        texts = (transcript(cut) for split in ("train", "valid") for cut in flags.data.cuts(split))
        needed = sorted({token for text in texts for token in theirs.tokens(text)})
    else:
        needed = list(ours.vocabulary.tokens)
    vocabulary = theirs.vocabulary.extended(needed)
    if added := vocabulary.tokens[len(theirs.vocabulary) :]:
        log.info("The vocabulary of %s grows by %d: %s", name, len(added), describe(added))
    model = F5(replace(old.spec.arch, vocab_size=len(vocabulary)))
    load_weights(model, grow_rows(old.weights, model, "transformer.text_embed.text_embed.weight"), name)
    return model, replace(old.spec, arch=model.arch, tokenizer=theirs.with_vocabulary(vocabulary))


def _aligner(flags: F5Flags, spec: F5Spec) -> Bundle | None:
    if spec.arch.conditioning != "aligned":
        return None
    folder = flags.data.manifest_dir / ALIGNER_FOLDER
    if not folder.is_dir():
        raise UserError(
            f"{folder} does not exist: point --manifest-dir at the output of tts-core align, "
            "or train with --conditioning padded"
        )
    bundle = read_bundle(folder)
    aligner = AlignerSpec.of(bundle)
    if _inputs(aligner.mel, aligner.tokenizer) != _inputs(spec.mel, spec.tokenizer):
        raise UserError(
            f"the corpus was aligned on the {aligner.mel.name} mel with {aligner.tokenizer.config}, but the model has "
            f"the {spec.mel.name} mel and {spec.tokenizer.config}: run ./prepare.sh again with the model's settings"
        )
    return bundle


def _inputs(mel: MelConfig, tokenizer: Tokenizer) -> tuple[object, ...]:
    return mel, tokenizer.config, tokenizer.sentencepiece_model


def _with_voice(spec: F5Spec | TokenF5Spec, cuts: Sequence[Cut], store_prompt: bool) -> F5Spec | TokenF5Spec:
    """Note the corpus's level, and choose its default prompt."""
    spec, rate = replace(spec, default_prompt=None), spec.mel.sample_rate
    if not cuts:
        return spec
    shortest, best, longest = _PROMPT_S
    cuts = sorted(cuts, key=lambda cut: (not shortest <= cut.duration <= longest, abs(cut.duration - best)))[:9]
    audios = [trim_silence(cut_audio(cut, rate), rate) for cut in cuts]
    spec = replace(spec, prompt_rms=round(median(map(rms, audios)), 5) or spec.prompt_rms)
    if not store_prompt:
        return spec
    if isinstance(spec, TokenF5Spec):  # untrimmed, as its tokens are
        wav, tokens = wav_bytes(cut_audio(cuts[0], rate), rate), cut_tokens(cuts[0], spec.tokens)
        return replace(spec, default_prompt=StoredPrompt(wav, any_transcript(cuts[0]), tuple(tokens.tolist())))
    if cuts[0].duration > longest and not spec.aligner:  # an aligned model cuts a long one
        return spec
    return replace(spec, default_prompt=StoredPrompt(wav_bytes(audios[0], rate), transcript(cuts[0])))
