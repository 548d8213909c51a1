"""Building the F5 model that a run starts from: a new one, or a pretrained one adapted to the corpus."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import torch
from lhotse.cut import Cut

from tts_core.audio.config import MELS, MelConfig
from tts_core.audio.edit import rms, trim_silence
from tts_core.audio.io import wav_bytes
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, read_bundle
from tts_core.checkpoint.continuation import Continuation
from tts_core.checkpoint.weights import load_weights, with_nearest_rows
from tts_core.data.features import choose_mel, cut_audio, mel_statistics
from tts_core.data.manifests import any_transcript, speaker_of, transcript
from tts_core.data.pitch import stored_pitch
from tts_core.data.screening import fault_of, usable
from tts_core.data.token_counts import cover_cuts
from tts_core.models.f5.architecture import ALIGNED, SIZES, F5Architecture, Variant
from tts_core.models.f5.flow import F5, token_tables
from tts_core.models.f5.intonation import typical_range
from tts_core.models.f5.ode import SamplingDefaults
from tts_core.pretrained.f5.read import Pretrained, read_pretrained
from tts_core.pretrained.vocoders import BIGVGAN_V2, vocoder_to_record
from tts_core.semantic.cuts import cut_tokens, tokenizer_of
from tts_core.specs.f5 import ALIGNER_FOLDER, AlignerSpec, BaseF5Spec, F5Spec, Spec, StoredPrompt, TokenF5Spec
from tts_core.specs.vocoder import GRIFFIN_LIM, MEL_FIT
from tts_core.tasks.f5.batch import collator_for
from tts_core.tasks.f5.config import F5TaskConfig, takes_pitch
from tts_core.tasks.f5.speakers import Cast, cast_of, with_cast, with_kept
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import describe

_CUTS_TO_MEASURE = 64
_CUTS_TO_FIND_SPEAKERS = 10_000
_MAX_PROMPTS = 32  # every checkpoint holds them all
_PROMPT_S = (2.0, 5.0, 10.0)  # shortest, best and longest
SAMPLING_WITH_PITCH = SamplingDefaults(num_steps=4, cfg_strength=1.0, noise_scale=0.2, contrast=1.2)
_SAMPLING_IN_ONE_STEP = replace(SAMPLING_WITH_PITCH, num_steps=1, cfg_strength=0.0)

log = logging.getLogger(__name__)


class InitialModel(NamedTuple):
    model: F5
    spec: BaseF5Spec
    continuation: Continuation | None = None
    kept_speakers: tuple[str, ...] = ()
    """Those that the pretrained model knows and the corpus lacks."""


def build_model(flags: F5TaskConfig) -> InitialModel:
    cuts = flags.data.first_cuts("train", _CUTS_TO_MEASURE)
    if flags.model.continue_training and not flags.model.pretrained_model_path:
        raise UserError("--continue-training True needs --pretrained-model-path")
    torch.manual_seed(flags.train.seed)
    name = flags.model.pretrained_model_path
    old = read_pretrained(name, flags.model.hints, flags.model.continue_training) if name else None
    if old and old.spec.teacher:
        raise UserError(f"{name} is distilled, which training would undo: fine-tune its teacher, and distil the result")
    build = _build_token_model if flags.model.use_cosyvoice_semantic_token else _build_text_model
    start = build(flags, cuts, old)
    if old:
        arch = start.model.arch
        log.info("%s keeps its architecture: %s, %d blocks of width %d", name, arch.conditioning, arch.depth, arch.dim)
    start.model.transformer.checkpoint_activations = flags.model.checkpoint_activations
    return start._replace(continuation=old.continuation if old else None)


def _build_text_model(flags: F5TaskConfig, cuts: Sequence[Cut], old: Pretrained | None) -> InitialModel:
    if old:
        model, spec, cast = _adapted(flags, old)
    elif flags.model.hints.language or flags.model.hints.spell_out or flags.model.hints.lowercase is not None:
        raise UserError("a new model takes --language, --spell-out and --lowercase from tts-core vocabulary")
    else:
        tokenizer = _corpus_tokenizer(flags, TextConfig(frontend=flags.model.hints.frontend or "char"))
        cast = cast_of(flags.data, tokenizer) if flags.model.speaker_vectors else None
        model, mel = _new(flags, cuts, len(tokenizer.vocabulary), "v1", len(cast.speakers.names) if cast else 0)
        spec = F5Spec(model.arch, mel, tokenizer, vocoder=_vocoder_for(mel))
        if model.arch.pitch:
            spec = replace(spec, sampling=_SAMPLING_IN_ONE_STEP if cast else SAMPLING_WITH_PITCH)
    spec = replace(spec, aligner=_aligner(flags, spec), speakers=cast.speakers if cast else None)
    _fit_pitch_range(model, cuts, cast)
    spec = _with_inference_defaults(spec, flags, cuts, _text_prompt)
    return InitialModel(model, spec, kept_speakers=cast.kept if cast else ())


def _build_token_model(flags: F5TaskConfig, cuts: Sequence[Cut], old: Pretrained | None) -> InitialModel:
    if flags.model.speaker_vectors:
        raise UserError("--speaker-vectors is for models of text, not of semantic tokens")
    tokens, source = tokenizer_of(cuts[0])
    if old:
        name = str(flags.model.pretrained_model_path)
        message = f"{name} is a model of text, so it cannot be trained with --use-cosyvoice-semantic-token"
        spec = old.spec.expect(TokenF5Spec, message)
        spec.tokens.check_same(tokens, str(flags.data.manifest_dir))
        load_weights(model := F5(spec.arch), old.weights, name)
        spec = replace(spec, tokens=tokens, tokenizer=source)
    else:
        is_padded = flags.model.conditioning == "padded"
        if is_padded and flags.model.hints.variant == "v1":
            raise UserError("--variant v1 zeroes the fillers, which are most frames of semantic tokens: use v0")
        model, mel = _new(flags, cuts, tokens.vocab_size, "v0" if is_padded else "v1")
        spec = TokenF5Spec(model.arch, mel, tokens, source, vocoder=_vocoder_for(mel))
        if model.arch.pitch:
            spec = replace(spec, sampling=SAMPLING_WITH_PITCH)
    _fit_pitch_range(model, cuts)
    return InitialModel(model, _with_inference_defaults(spec, flags, cuts, _token_prompt))


def _fit_pitch_range(model: F5, cuts: Sequence[Cut], cast: Cast | None = None) -> None:
    if model.intonation:
        ranges = cast.pitch_ranges if cast else typical_range([stored_pitch(cut) for cut in cuts])
        model.intonation.corpus_range = model.intonation.corpus_range if ranges is None else ranges


def _corpus_tokenizer(flags: F5TaskConfig, default: TextConfig) -> Tokenizer:
    return Tokenizer.load(flags.data.tokens_path(flags.model.tokens), default)


def _new(
    flags: F5TaskConfig, cuts: Sequence[Cut], vocab_size: int, default_variant: Variant, num_speakers: int = 0
) -> tuple[F5, MelConfig]:
    config, hints = flags.model, flags.model.hints
    mel = choose_mel(hints.mel, cuts[0])
    chosen = {"dim": config.decoder_dim, "heads": config.nhead, "depth": config.num_decoder_layers}
    settings: dict[str, Any] = SIZES[config.size] | {name: value for name, value in chosen.items() if value}
    settings |= ALIGNED if config.conditioning == "aligned" else {}
    settings |= {"pitch": config.pitch_conditioning or takes_pitch(flags), "num_speakers": num_speakers}
    model = F5(F5Architecture(vocab_size, num_mels=mel.num_mels, variant=hints.variant or default_variant, **settings))
    if model.arch.normalize_mel:
        model.mel_mean, model.mel_std = mel_statistics(cuts, mel, flags.data.on_the_fly_feats)
    if model.harmonics:
        model.harmonics.fill(mel)
    return model, mel


def _vocoder_for(mel: MelConfig) -> str:
    return BIGVGAN_V2 if mel == MELS["bigvgan"] else MEL_FIT


def _adapted(flags: F5TaskConfig, old: Pretrained) -> tuple[F5, F5Spec, Cast | None]:
    """Returns the pretrained model and its spec, with the corpus's new tokens and its speakers."""
    name = str(flags.model.pretrained_model_path)
    spec = old.spec.expect(F5Spec, f"{name} is a model of semantic tokens: give --use-cosyvoice-semantic-token True")
    ours, theirs = _corpus_tokenizer(flags, spec.tokenizer.config), spec.tokenizer
    if ours.extends(theirs) and not (flags.model.hints.language or flags.model.hints.spell_out):
        theirs = replace(theirs, config=ours.config)  # tts-core vocabulary may have been given another language
    if (ours.config, ours.sentencepiece_model) != (theirs.config, theirs.sentencepiece_model):
        # The model's front end decides what the tokens are, so the corpus's own list does not apply.
        vocabulary = cover_cuts(
            theirs, (cut for split in ("train", "valid") for cut in flags.data.cuts(split))
        ).vocabulary
    else:
        vocabulary = theirs.vocabulary.extended(ours.vocabulary.heard)
    if added := vocabulary.tokens[len(theirs.vocabulary) :]:
        log.info("The vocabulary of %s grows by %d: %s", name, len(added), describe(added))
    tokenizer, arch, cast = theirs.with_vocabulary(vocabulary), replace(spec.arch, vocab_size=len(vocabulary)), None
    weights = with_nearest_rows(old.weights, token_tables(arch), theirs.vocabulary, vocabulary)
    if spec.speakers:
        cast = with_kept(cast_of(flags.data, tokenizer), spec.speakers, weights)
        weights, arch = with_cast(weights, spec.speakers, cast), replace(arch, num_speakers=len(cast.speakers.names))
    load_weights(model := F5(arch), weights, name)
    return model, replace(spec, arch=arch, tokenizer=tokenizer), cast


def _aligner(flags: F5TaskConfig, spec: F5Spec) -> Bundle | None:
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


def _with_inference_defaults(
    spec: Spec, flags: F5TaskConfig, cuts: Sequence[Cut], to_prompt: Callable[[Spec, Cut], StoredPrompt | None]
) -> Spec:
    """Adds the default vocoder and sampling, the corpus's RMS level and prompts made by `to_prompt` to the spec."""
    inherited = MEL_FIT if spec.vocoder == GRIFFIN_LIM else spec.vocoder  # older bundles have it by default
    vocoder = vocoder_to_record(flags.model.vocoder, spec.mel) if flags.model.vocoder else inherited
    sampling = flags.model.default_sampling().settled(spec.sampling)
    spec = replace(spec, vocoder=vocoder, sampling=sampling, default_prompt=None, other_prompts=())
    if not (cuts := [cut for cut in cuts if cut.has_recording]):
        return spec
    collate = collator_for(spec, flags.data.on_the_fly_feats)
    level = round(median(rms(_trimmed_audio(cut, spec.mel)) for cut in _best_first(usable(cuts, collate))[:9]), 5)
    spec = replace(spec, prompt_rms=level or spec.prompt_rms)
    if flags.model.store_prompt is False or spec.speakers:
        return spec
    for name, own in _main_speakers(flags.data.first_cuts("train", _CUTS_TO_FIND_SPEAKERS)):
        cut = next((cut for cut in _best_first(own[:_CUTS_TO_MEASURE]) if not fault_of(cut, collate)), None)
        is_needed = name or not spec.default_prompt  # a prompt without a name can only be the default
        if is_needed and cut is not None and (prompt := to_prompt(spec, cut)):
            spec = spec.with_prompt(prompt._replace(speaker=name))
    if spec.other_prompts:
        log.info("The bundle keeps a prompt for each of %s. The first is the default", ", ".join(spec.named_prompts))
    return spec


def _main_speakers(cuts: Sequence[Cut]) -> list[tuple[str | None, list[Cut]]]:
    """Returns the speakers with the most speech, in that order, each with their cuts."""
    speakers: dict[str | None, list[Cut]] = defaultdict(list)
    for cut in cuts:
        if cut.has_recording:
            speakers[speaker_of(cut) or None].append(cut)
    return sorted(speakers.items(), key=lambda each: -sum(cut.duration for cut in each[1]))[:_MAX_PROMPTS]


def _best_first(cuts: Sequence[Cut]) -> list[Cut]:
    """Sorts cuts by how well their length suits a prompt."""
    shortest, best, longest = _PROMPT_S
    return sorted(cuts, key=lambda cut: (not shortest <= cut.duration <= longest, abs(cut.duration - best)))


def _text_prompt(spec: F5Spec, cut: Cut) -> StoredPrompt | None:
    if cut.duration > max(_PROMPT_S) and not spec.aligner:  # only an aligned model can truncate a long prompt
        return None
    return StoredPrompt(wav_bytes(_trimmed_audio(cut, spec.mel), spec.mel.sample_rate), transcript(cut))


def _token_prompt(spec: TokenF5Spec, cut: Cut) -> StoredPrompt:
    """Returns the cut as a prompt. Silence is not trimmed, since the cut's tokens cover all of the audio."""
    wav = wav_bytes(cut_audio(cut, spec.mel.sample_rate), spec.mel.sample_rate)
    return StoredPrompt(wav, any_transcript(cut), tuple(cut_tokens(cut, spec.tokens).tolist()))


def _trimmed_audio(cut: Cut, mel: MelConfig) -> torch.Tensor:
    return trim_silence(cut_audio(cut, mel.sample_rate), mel.sample_rate)
