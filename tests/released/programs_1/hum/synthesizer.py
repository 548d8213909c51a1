import torch
from hum import Hum

from tts_core.audio.config import MelConfig
from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.spec import stored_tokenizer
from tts_core.infer.request import Result
from tts_core.synthesizers.vocoding import Vocoding


class HumSynthesizer:
    def __init__(self, name, device):
        bundle = read_bundle(name)
        self.model, self.mel = (
            Hum.from_pretrained(bundle.weights["weight"]),
            MelConfig(**bundle.blueprint.config["mel"]),
        )
        self.tokenizer = stored_tokenizer(bundle, self.model.num_embeddings)
        self.vocode, self.fingerprint = Vocoding("griffin-lim", self.mel, device), bundle.digest()

    def cost(self, request):
        return len(request.text)

    def __call__(self, requests, generators):
        return [self.speak(request.text) for request in requests]

    def speak(self, text):
        ids = self.tokenizer.vocabulary.ids(self.tokenizer.tokens(text))
        return Result(self.vocode(self.model(torch.tensor([ids]), 8 * len(ids))[0]), self.mel.sample_rate)
