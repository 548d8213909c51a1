"""What Piper and sherpa-onnx need to know about a voice, each in its own format."""

from collections.abc import Sequence
from typing import Any

from tts_core.onnx_export.speaker import USUAL_NOISE, USUAL_NOISE_W
from tts_core.onnx_export.symbols import END, START, Symbols
from tts_core.specs.f5 import F5Spec
from tts_core.text.frontends.espeak_library import voice_for
from tts_core.text.tokenizer import TextConfig


def piper_config(
    spec: F5Spec, symbols: Symbols, language: str, speakers: Sequence[str], variation: float
) -> dict[str, Any]:
    """Returns the content of NAME.onnx.json. It names no dataset, so Home Assistant lists the voice as NAME.

    `speakers` are in the order of their ids. A graph of one voice has none.
    """
    text = spec.tokenizer.config
    return {
        "audio": {"sample_rate": spec.mel.sample_rate},
        "language": {"code": language},
        "espeak": {"voice": _espeak_voice(text)},
        "phoneme_type": "espeak" if text.frontend == "espeak" else "text",
        "inference": {"noise_scale": USUAL_NOISE, "length_scale": 1.0, "noise_w": round(USUAL_NOISE_W * variation, 6)},
        "hop_length": spec.mel.hop_length,
        "num_speakers": len(speakers) or 1,
        "speaker_id_map": {name: sid for sid, name in enumerate(speakers)},
        "num_symbols": symbols.num_ids,
        "phoneme_id_map": {symbol: [index] for symbol, index in symbols.table.items()},
    }


def sherpa_metadata(spec: F5Spec, symbols: Symbols, language: str, speakers: Sequence[str]) -> dict[str, str]:
    """Returns the graph's metadata. sherpa-onnx feeds Piper's inputs to a model whose comment has the word piper."""
    text = spec.tokenizer.config
    metadata = {"comment": "piper", "language": language, "sample_rate": spec.mel.sample_rate}
    metadata |= {"n_speakers": len(speakers) or 1}
    if text.frontend == "espeak":
        metadata |= {"voice": _espeak_voice(text)}
    else:
        metadata |= {"frontend": "characters", "bos_id": symbols.table[START], "eos_id": symbols.table[END]}
    return {key: str(value) for key, value in metadata.items()}


def sherpa_tokens(symbols: Symbols) -> str:
    """Returns the content of tokens.txt. It cannot hold tabs or line breaks, which separate its fields."""
    rows = ((symbol, index) for symbol, index in symbols.table.items() if symbol.isprintable() or symbol >= "\x80")
    return "".join(f"{symbol} {index}\n" for symbol, index in rows)


def _espeak_voice(text: TextConfig) -> str:
    """The runtimes find a voice by its name alone, and not by the other language codes that it lists."""
    if text.frontend != "espeak":
        return text.espeak_voice
    code, plus, variant = text.espeak_voice.partition("+")
    return (voice_for(code) or code) + plus + variant
