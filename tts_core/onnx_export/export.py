"""The steps of tts-core export-onnx."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import log_mel
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path, to_json
from tts_core.checkpoint.bundle import Bundle, read_bundle
from tts_core.infer.request import Request
from tts_core.models.griffin_lim import GriffinLim
from tts_core.onnx_export.config import OnnxFlags
from tts_core.onnx_export.graph import voice_graph
from tts_core.onnx_export.real_bands import with_real_bands
from tts_core.onnx_export.runtimes import piper_config, sherpa_metadata, sherpa_tokens
from tts_core.onnx_export.speaker import Speaker
from tts_core.onnx_export.symbols import Symbols
from tts_core.onnx_export.voices import Voice
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.planner import TextPlanner
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.f5.takes import take_of, with_speaker
from tts_core.text.tokenizer import TOKENS_FILE

MAX_MEL_DISTANCE = 0.05
"""The mean distance in nats between the log-mels of the graph's audio and of PyTorch's, without noise."""
_MAX_WEIGHT_BYTES = 2e9  # a protobuf message holds 2 GiB
_MAX_EVALUATIONS = 32
_EVALUATIONS_A_STEP = {"euler": 1, "midpoint": 2, "rk4": 4}
_CHECKED_SYMBOLS = 40

log = logging.getLogger(__name__)


@torch.no_grad()
def export_onnx(flags: OnnxFlags) -> list[Path]:
    """Writes the graph, Piper's config and sherpa-onnx's tokens, and returns their paths."""
    bundle = read_bundle(flags.model)
    spec = _exportable_spec(bundle)
    request = Request("prompt", "", flags.prompt_audio, flags.prompt_text)
    config = flags.speak_config(default_prompt=flags.default_prompt)
    synthesizer = _synthesizer(bundle, spec, config)
    names = _speakers_in_graph(synthesizer, request, config)
    chosen = [replace(config, speaker=name) for name in names] or [config]
    configs = [with_speaker(spec.speakers, request, each)[1] for each in chosen]
    spec = replace(spec, tokenizer=spec.tokenizer.in_language(configs[0].language))
    if others := [str(each.speaker) for each in configs if each.language != configs[0].language]:
        log.warning(
            "the runtimes read all text as %s. For the language or accent of %s, export each alone with --speaker",
            spec.tokenizer.config.espeak_voice,
            ", ".join(others),
        )
    speaker = _speaker(synthesizer, spec, request, configs)
    symbols = Symbols(speaker.tokens, spec.tokenizer.config, spec.tokenizer.vocabulary.unheard)
    tokens_path, tokens = flags.output.with_name(TOKENS_FILE), sherpa_tokens(symbols).encode()
    if tokens_path.exists() and tokens_path.read_bytes() != tokens:
        raise UserError(f"{tokens_path} holds other tokens, and would be overwritten: give this voice its own folder")
    if "lexicon" in bundle.blueprint.config:
        log.warning("the bundle's lexicon is left out, since Piper and sherpa-onnx read the text themselves")
    language = flags.language or spec.tokenizer.config.espeak_voice
    if not flags.language and spec.tokenizer.config.frontend != "espeak":
        log.info("Home Assistant will list the voice under %s. For another language, give --language", language)

    ids = symbols.example(_CHECKED_SYMBOLS)
    inputs = {"input": ids, "input_lengths": torch.tensor([_CHECKED_SYMBOLS]), "scales": torch.tensor([0.0, 1, 0])}
    inputs |= {"sid": torch.tensor([len(names) - 1])} if names else {}  # the trace is of the first
    *_, expected = speaker(symbols(ids, inputs["input_lengths"]), inputs["scales"], inputs.get("sid"))
    speaker.vocoder = with_real_bands(speaker.vocoder)
    graph = voice_graph(symbols, speaker)
    onnx.helper.set_model_props(graph, sherpa_metadata(spec, symbols, language, names))
    content = graph.SerializeToString()
    _check_audio(_run(content, inputs), expected, spec.mel)

    for_piper = to_json(piper_config(spec, symbols, language, names, config.sampling.variation_for(seed=0)))
    files = {flags.output: content, flags.output.with_suffix(".onnx.json"): for_piper.encode(), tokens_path: tokens}
    for path, data in files.items():
        with atomic_path(path) as partial:
            partial.write_bytes(data)
    if names:
        log.info("The speakers' ids are %s", ", ".join(f"{sid} for {name}" for sid, name in enumerate(names)))
    return list(files)


def _exportable_spec(bundle: Bundle) -> F5Spec:
    def refusal(reason: str) -> UserError:
        return UserError(f"{bundle.source} cannot be exported to ONNX: {reason}")

    if (kind := bundle.blueprint.config.get("kind")) != "f5":
        raise refusal(f"it is of kind {kind}, and only an F5 model of text goes from tokens to speech in one pass")
    spec = F5Spec.of(bundle)
    if not spec.aligner:
        raise refusal("a padded model cannot predict how long its speech is. Train with --conditioning aligned")
    if spec.input_name not in ("char", "espeak"):
        raise refusal(
            f"its front end is {spec.input_name}, and the runtimes send only characters or espeak's phonemes. "
            "Prepare the corpus with --frontend char or espeak, and train again"
        )
    return spec


def _synthesizer(bundle: Bundle, spec: F5Spec, config: SpeakConfig) -> F5Synthesizer:
    evaluations = config.sampling.settled(spec.sampling).num_steps * _EVALUATIONS_A_STEP[config.sampling.solver]
    if evaluations > _MAX_EVALUATIONS:
        raise UserError(
            f"the graph would hold {evaluations} evaluations of the network, and the limit is {_MAX_EVALUATIONS}: "
            "lower --num-steps, or use tts-core distill"
        )
    synthesizer = F5Synthesizer.load(bundle, config, torch.device("cpu"))
    synthesizer.abilities.check(config)
    if isinstance(synthesizer.vocode.network.generator, GriffinLim):
        raise UserError("griffin-lim cannot be exported, as it works on complex spectra: give --vocoder mel-fit")
    return synthesizer


def _speakers_in_graph(synthesizer: F5Synthesizer, request: Request, config: SpeakConfig) -> list[str]:
    """Returns the names in the order of their ids, or none if the graph holds one voice.

    The default comes first, since id 0 is the default of both runtimes.
    """
    names, default = synthesizer.abilities.speakers, synthesizer.speaker(config, request)
    has_no_voice = not (synthesizer.spec.speakers or config.default_prompt)
    if config.speaker or request.has_own_prompt or has_no_voice or len(names) < 2:
        return []
    return sorted(names, key=lambda name: name != default)


def _speaker(synthesizer: F5Synthesizer, spec: F5Spec, request: Request, configs: Sequence[SpeakConfig]) -> Speaker:
    planner = TextPlanner(spec, synthesizer.model)
    voices = [Voice(take_of(spec.speakers, each).speaker, planner.prompt(request, each)) for each in configs]
    speaker = Speaker(synthesizer, spec, voices, synthesizer.matches_levels(configs[0], request)).requires_grad_(False)
    if (size := sum(weight.nbytes for weight in speaker.parameters())) > _MAX_WEIGHT_BYTES:
        raise UserError(f"the model and its vocoder have {size / 1e9:.1f} GB of weights, and an ONNX file holds 2 GB")
    return speaker


def _run(graph: bytes, inputs: dict[str, Tensor]) -> Tensor:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    [audio] = session.run(None, {name: np.asarray(value) for name, value in inputs.items()})
    return torch.from_numpy(audio).flatten()


def _check_audio(actual: Tensor, expected: Tensor, mel: MelConfig) -> None:
    """A trace that is wrong for other lengths than its own would otherwise only show on the user's device."""
    shared = min(len(actual), len(expected))  # rounding may give one of them a frame more
    distance = float((log_mel(actual[:shared], mel) - log_mel(expected[:shared], mel)).abs().mean())
    if not distance <= MAX_MEL_DISTANCE or abs(len(actual) - len(expected)) > mel.hop_length:
        raise UserError(
            f"nothing was written, since the graph's audio differs from PyTorch's: {len(actual)} samples against "
            f"{len(expected)}, at a log-mel distance of {distance:.3f}. This is a fault of the export, with torch "
            f"{torch.__version__} and onnxruntime {onnxruntime.__version__}"
        )
    log.info("The graph's audio is within %.4f nats of PyTorch's, in the mean over its log-mel", distance)
