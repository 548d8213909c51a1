"""The audio sample that is synthesized and logged during training."""

from dataclasses import replace

import torch

from tts_core.audio.mel import log_mel
from tts_core.audio.picture import mel_picture
from tts_core.base.errors import UserError
from tts_core.data.config import DataConfig
from tts_core.data.manifests import any_transcript, speaker_of, transcript
from tts_core.data.screening import usable
from tts_core.evaluate.error_rates import compare
from tts_core.evaluate.quality import sample_quality
from tts_core.evaluate.recognizer import load_recognizer
from tts_core.infer.request import Request
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.specs.f5 import BaseF5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.f5.timing import MAX_PROMPT_S
from tts_core.synthesizers.f5.tokens import planner_for
from tts_core.synthesizers.recordings import load_recording
from tts_core.synthesizers.vocoding import Vocoding
from tts_core.tasks.config import TaskFlags
from tts_core.tasks.f5.batch import collator_for
from tts_core.tasks.f5.config import SampleConfig
from tts_core.text.script import read
from tts_core.train.task import Animation, Audio, Sample

_CUTS_TO_CHOOSE_FROM = 100


class Preview:
    def __init__(
        self, model: F5, spec: BaseF5Spec, flags: TaskFlags, config: SampleConfig, device: torch.device
    ) -> None:
        """Reads all its inputs now, so that a mistake shows before training rather than at the first sample."""
        self._config = config
        speak = SpeakConfig(
            dtype=flags.train.dtype, sampling=SamplingConfig(num_steps=min(16, spec.sampling.num_steps))
        )
        vocode = Vocoding(config.sample_vocoder, spec.mel, device)
        self._synthesizer = F5Synthesizer(model, spec, planner_for(spec, device, model), vocode, speak, device)
        self._request = self._spoken = _request(config, flags.data, spec)
        try:
            if spec.text_tokenizer:
                text = read(self._synthesizer.reader(speak, self._request), self._request.text)
                self._spoken = replace(self._request, text=text)
            with torch.no_grad():
                self._synthesizer.planner(self._spoken, speak)
        except UserError as error:
            raise UserError(
                f"cannot speak the training sample ({self._request.id}): {error}.\n"
                "Choose one with the --sample flags, or set --sample-interval 0"
            ) from error
        self._recognizer = None
        if config.sample_asr:
            self._recognizer = load_recognizer(config.sample_asr, config.sample_language, device)

    def __call__(self) -> dict[str, Sample]:
        synthesizer, request, config = self._synthesizer, self._request, self._config
        mel, utterance = synthesizer.spec.mel, synthesizer.planner(self._spoken, synthesizer.config)
        passes = synthesizer.passes(utterance, torch.Generator().manual_seed(0))
        states = [torch.cat(chunks) for chunks in synthesizer.trajectories(passes)]
        audio = synthesizer.vocode(states[-1]) / (utterance.prompt.gain if utterance.prompt else 1)
        limits = (float(states[-1].min()), float(states[-1].max()))
        samples: dict[str, Sample] = {
            "generated": Audio(audio, mel.sample_rate),
            "generated-mel": mel_picture(states[-1], limits),
            "trajectory": Animation([mel_picture(state, limits) for state in states]),
            **sample_quality(audio, mel.sample_rate),
        }
        reference = utterance.prompt.audio if utterance.prompt else None
        if request.reference_audio is not None:
            reference = load_recording(request.reference_audio, mel.sample_rate)
        if reference is not None:
            samples["reference"] = Audio(reference, mel.sample_rate)
            samples["reference-mel"] = mel_picture(log_mel(reference, mel), limits)
        if self._recognizer:
            [hypothesis] = self._recognizer.transcribe([audio.nan_to_num()], mel.sample_rate)
            errors = compare(request.text, hypothesis, config.sample_language, config.sample_spell_digits)
            samples.update(wer=errors.wer, cer=errors.cer)
        return samples


def _request(config: SampleConfig, data: DataConfig, spec: BaseF5Spec) -> Request:
    of_tokens = spec.text_tokenizer is None
    if of_tokens and config.sample_text is not None:
        raise UserError("a model of semantic tokens cannot speak --sample-text: it speaks a validation cut's tokens")
    request = Request(
        "your own",
        config.sample_text or "",
        config.sample_prompt_audio,
        config.sample_prompt_text,
        config.sample_duration,
    )
    choices = usable(data.first_cuts("valid", _CUTS_TO_CHOOSE_FROM), collator_for(spec, data.on_the_fly_feats))
    cuts = sorted(choices, key=lambda cut: cut.duration)
    if not cuts:
        return request
    text_of = any_transcript if of_tokens else transcript
    target = cuts.pop(len(cuts) // 2)
    if config.sample_text is None:
        reference = target if target.has_recording else None
        request = replace(request, id=f"cut {target.id}", text=text_of(target), reference_audio=reference)
        request = replace(request, source_audio=target) if of_tokens else request
    speaker = speaker_of(target)
    prompts = [cut for cut in cuts if cut.has_recording and cut.duration <= MAX_PROMPT_S]
    if prompts and request.prompt_audio is None and request.prompt_text is None:  # otherwise the bundle's will do
        prompt = max(prompts, key=lambda cut: (speaker_of(cut) == speaker, -abs(cut.duration - 5)))
        request = replace(request, prompt_audio=prompt, prompt_text=text_of(prompt))
    return request
