from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.pretrained.config import Hints
from tts_core.text.markup.lexicon import Lexicon

if TYPE_CHECKING:
    from tts_core.specs.f5 import BaseF5Spec, StoredPrompt
    from tts_core.text.tokenizer import TextConfig


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Turn a checkpoint of F5-TTS, icefall's F5 recipe, f5-tts-mlx, SpeechTokenizer or S3Tokenizer into a bundle."""

    checkpoint: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="CHECKPOINT")]
    """A .pt or .safetensors file, on this disk or on the hub as [hf://]owner/name/path; or an S3Tokenizer's name or
    file, or SpeechTokenizer's folder. Any other folder or repository that is no bundle gets a list of its models."""
    output_dir: Path
    hints: Hints = field(default_factory=Hints)
    vocoder: str | None = None
    """The bundle's default vocoder: mel-fit, a hub name, or a folder to copy into it. By default a bundle's own, or
    else Vocos or BigVGAN v2, whichever matches the model's mel settings."""
    prompt_audio: Path | None = None
    """A recording to store in the bundle as the default prompt, for requests that have none."""
    prompt_text: str | None = None
    """The transcript of --prompt-audio."""
    speaker: str | None = None
    """A name for --prompt-audio. Import the resulting bundle again to add another speaker."""
    lexicon: Path | None = None
    """A file of respellings and /phonemes/ to store in the bundle, in place of any that it has."""
    config: str | None = None
    """SpeechTokenizer's config.json. By default, the one beside the checkpoint."""
    semantic_tokenizer: str | None = None
    """The semantic tokenizer to store in the bundle of an F5 model that reads semantic tokens. By default, the
    tokenizer is downloaded when it is first needed."""
    s3_tokenizer_name: str | None = None
    """The official name of the S3Tokenizer in the file. The weights alone cannot tell speech_tokenizer_v1 from
    speech_tokenizer_v1_25hz."""


def run(flags: Flags) -> None:
    from tts_core.checkpoint.replacing import replace_bundle
    from tts_core.pretrained.speech_tokenizer import is_codec_file
    from tts_core.semantic.bundles import is_s3, read_s3, tokens_of

    if is_s3(flags.checkpoint):
        replace_bundle(flags.output_dir, bundle := read_s3(flags.checkpoint, flags.s3_tokenizer_name))
        print(f"Wrote {flags.output_dir}: {tokens_of(bundle)}")
    elif flags.config or is_codec_file(flags.checkpoint):
        _import_codec(flags)
    else:
        _import_f5(flags)


def _import_codec(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import Bundle
    from tts_core.checkpoint.replacing import replace_bundle
    from tts_core.pretrained.speech_tokenizer import read_codec
    from tts_core.semantic.speech_tokenizer import codec_blueprint

    model = read_codec(flags.checkpoint, flags.config).model
    arch = model.arch
    replace_bundle(flags.output_dir, Bundle(codec_blueprint(arch), model.state_dict(), flags.checkpoint))
    print(
        f"Wrote {flags.output_dir}: SpeechTokenizer, {arch.n_q} layers of {arch.codebook_size} codes, "
        f"{1 / arch.frame_shift_s:g} frames a second at {arch.sample_rate} Hz"
    )


def _import_f5(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import Bundle
    from tts_core.checkpoint.replacing import replace_bundle
    from tts_core.pretrained.f5.read import read_pretrained
    from tts_core.pretrained.vocoders import read_vocoder, vocoder_to_record
    from tts_core.semantic.bundles import read_tokenizer
    from tts_core.specs.f5 import TokenF5Spec
    from tts_core.specs.vocoder import with_own_vocoder

    if (flags.prompt_audio is None) != (flags.prompt_text is None):
        raise UserError("--prompt-audio and --prompt-text go together: give both, or neither")
    if flags.speaker is not None and not (flags.speaker.strip() and flags.prompt_audio):
        raise UserError("--speaker gives a prompt a name: give that name, --prompt-audio and --prompt-text")
    model = read_pretrained(flags.checkpoint, flags.hints, guess_reading=True)
    spec = model.spec
    if flags.semantic_tokenizer:
        message = f"{flags.checkpoint} is a model of text, which has no use for --semantic-tokenizer"
        spec = spec.expect(TokenF5Spec, message).with_tokenizer(read_tokenizer(flags.semantic_tokenizer))
    if flags.lexicon:
        spec = replace(spec, lexicon=Lexicon.read(flags.lexicon))
    if flags.vocoder:
        spec = replace(spec, vocoder=vocoder_to_record(flags.vocoder, spec.mel))
    if flags.prompt_audio and flags.prompt_text is not None:
        prompt = _read_prompt(flags.prompt_audio, flags.prompt_text, spec)
        spec = spec.with_prompt(prompt._replace(speaker=flags.speaker and flags.speaker.strip()))
    bundle = Bundle(spec.blueprint(), model.weights, flags.checkpoint)
    own = None if flags.vocoder else model.vocoder
    if not own and Path(spec.vocoder).is_absolute():  # a folder of this machine would not be found on another
        own = read_vocoder(spec.vocoder)
    replace_bundle(flags.output_dir, with_own_vocoder(bundle, own) if own else bundle)
    arch, vocoder = spec.arch, "inside" if own else spec.vocoder
    print(
        f"Wrote {flags.output_dir}: F5 {arch.variant}, width {arch.dim}, depth {arch.depth}, {arch.heads} heads, "
        f"{arch.vocab_size} tokens ({spec.input_name}), the {spec.mel.name} mel, vocoder {vocoder}"
    )
    if spec.text_tokenizer:
        print(_reading(spec.text_tokenizer.config, flags.hints))


def _reading(config: "TextConfig", hints: Hints) -> str:
    """Says how the model reads text, with the flags to correct what was only assumed."""
    if config.frontend == "espeak":
        return f"It reads text as the phonemes of {config.espeak_voice}."
    languages = {"none": "as digits", "auto": "in English or Chinese"}
    case = "in lower case" if config.lowercase else "with its capitals"
    lines = [f"It reads text {case}, and numbers {languages.get(config.spell_out, f'in {config.spell_out}')}."]
    if config.spell_out in languages and not (hints.language or hints.spell_out):
        lines.append("For a model of another language, import it with --language CODE.")
    if not config.lowercase and hints.lowercase is None:
        lines.append("If it was trained on lower case only, as many fine-tunes are, import it with --lowercase True.")
    return "\n".join(lines)


def _read_prompt(path: Path, text: str, spec: "BaseF5Spec") -> "StoredPrompt":
    """Reads and validates the default prompt, so that a bad one fails now and not at synthesis."""
    import torch

    from tts_core.audio.io import read_audio, wav_bytes
    from tts_core.infer.request import Request
    from tts_core.specs.f5 import StoredPrompt
    from tts_core.synthesizers.f5.tokens import planner_for
    from tts_core.synthesizers.recordings import MAX_RECORDING_S

    request = Request("prompt", text, path, text)
    wav = wav_bytes(read_audio(path, spec.mel.sample_rate, MAX_RECORDING_S), spec.mel.sample_rate)
    return StoredPrompt(wav, text, planner_for(spec, torch.device("cpu")).check_prompt(request))
