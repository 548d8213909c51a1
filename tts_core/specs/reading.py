"""How the model in a bundle reads text."""

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.spec import stored_lexicon
from tts_core.specs.f5 import F5Spec
from tts_core.specs.llm_f5 import lm_of
from tts_core.specs.speech_lm import LmSpec
from tts_core.specs.tacotron import TacotronSpec
from tts_core.text.reader import Reader


def reader_of(bundle: Bundle) -> Reader:
    lexicon = stored_lexicon(bundle)
    match bundle.blueprint.config.get("kind"):
        case "f5":
            return Reader.of(F5Spec.of(bundle).tokenizer, lexicon)
        case "tacotron":
            return Reader.of(TacotronSpec.of(bundle).tokenizer, lexicon)
        case "llm_f5":
            return Reader(LmSpec.of(lm_of(bundle)).text, lexicon=lexicon)
        case kind:
            raise UserError(f"{bundle.source} holds a model of kind {kind}, which speaks no text")
