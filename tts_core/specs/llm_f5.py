"""A speech LM and its flow model in one bundle."""

from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import nested_bundle, nested_files, reading, stored_lexicon
from tts_core.specs.speech_lm import LmSpec
from tts_core.text.reader import Reader

LM_FOLDER = "llm"


def join(lm: Bundle, flow: Bundle) -> Bundle:
    """Returns the flow model's bundle as kind llm_f5, with the LM in a subfolder that transformers can load."""
    files = {**flow.blueprint.files, **nested_files(LM_FOLDER, lm)}
    blueprint = Blueprint({**flow.blueprint.config, "kind": "llm_f5"}, files)
    return Bundle(blueprint, flow.weights, f"{lm.source} with {flow.source}")


def lm_of(bundle: Bundle) -> Bundle:
    with reading(bundle, "llm_f5"):
        return nested_bundle(bundle, LM_FOLDER)


def lm_reader(bundle: Bundle) -> Reader:
    return LmSpec.of(lm_of(bundle)).reader(stored_lexicon(bundle))


def flow_of(bundle: Bundle) -> Bundle:
    with reading(bundle, "llm_f5"):
        files = {name: each for name, each in bundle.blueprint.files.items() if not name.startswith(f"{LM_FOLDER}/")}
        return Bundle(Blueprint({**bundle.blueprint.config, "kind": "token_f5"}, files), bundle.weights, bundle.source)
