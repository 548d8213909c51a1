from tts_core.recipe import InferFlags, parse_flags, run_inference


class HumFlags(InferFlags):
    def synthesizer(self, device):
        from synthesizer import HumSynthesizer

        return HumSynthesizer(self.model, device)


if __name__ == "__main__":
    run_inference(parse_flags(HumFlags, HumFlags(model="exp/export")))
