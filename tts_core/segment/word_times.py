"""Which of the words that Whisper heard in a window belong to which phrase, by its cross-attention."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from tts_core.evaluate.recognizer import Whisper
from tts_core.models.monotonic import monotonic_alignment_search
from tts_core.runtime.transformers_models import quiet
from tts_core.text.words import UNSPACED, is_spoken

_FRAMES_PER_S = 50


@torch.inference_mode()
def transcribe_phrases(whisper: Whisper, windows: Sequence[Sequence[Tensor]]) -> list[list[str]]:
    """Returns the transcript of each phrase [samples] of each window, whose phrases last at most 30 s together.

    Whisper takes as long for one second as for thirty, so a window is recognised at once, and its words are dealt out.
    """
    audios = [torch.cat(list(phrases)) for phrases in windows]
    with quiet():
        encoded = whisper.encode(audios)
        states = encoded.last_hidden_state
        sequences = whisper.generate(encoded, [len(audio) / whisper.sample_rate for audio in audios])
        return [_texts(whisper, *window) for window in zip(sequences, states, windows, strict=True)]


def _texts(whisper: Whisper, sequence: list[int], encoded: Tensor, phrases: Sequence[Tensor]) -> list[str]:
    """In some scripts, a window's text overflows the decoder. It is then halved, since a part of a text misleads."""
    if len(sequence) < whisper.model.config.max_target_positions or sequence[-1] == whisper.tokenizer.eos_token_id:
        return _deal_out(whisper, sequence, encoded, [len(phrase) / whisper.sample_rate for phrase in phrases])
    if not (middle := len(phrases) // 2):
        return [""]
    return [text for half in transcribe_phrases(whisper, [phrases[:middle], phrases[middle:]]) for text in half]


def _deal_out(whisper: Whisper, sequence: list[int], encoded: Tensor, durations_s: list[float]) -> list[str]:
    tokenizer, end = whisper.tokenizer, whisper.tokenizer.eos_token_id  # all special tokens come after the text's
    frame_ends = torch.tensor(list(accumulate(durations_s))) * _FRAMES_PER_S
    num_frames, tokens = int(frame_ends[-1]), [token for token in sequence if token < end]
    if not 0 < len(tokens) < num_frames - 2:
        return [""] * len(durations_s)
    prompt = sequence[: sequence.index(tokens[0])]
    # The output that predicts a token attends to that token's sound. The last one predicts the end of the text.
    scores = _attention(whisper.model, [*prompt, *tokens], encoded, num_frames)[len(prompt) - 1 :]
    sizes = torch.tensor([num_frames]), torch.tensor([len(scores)])
    token_of_frame = torch.repeat_interleave(monotonic_alignment_search(scores.T[None], *sizes)[0])
    frames = torch.arange(num_frames)
    votes = torch.zeros(len(scores), len(durations_s))
    places = token_of_frame, torch.bucketize(frames, frame_ends)
    votes.index_put_(places, scores[token_of_frame, frames].clamp(min=1e-3), accumulate=True)

    pieces = [tokenizer.decode([token]) for token in tokens]
    phrases: list[list[int]] = [[] for _ in durations_s]
    current = 0
    for start, stop in pairwise([*_word_starts(tokenizer, tokens), len(tokens)]):
        # Punctuation attends to the pause, so it has no vote. U+FFFD stands for some of a letter's bytes.
        if voters := [index for index in range(start, stop) if is_spoken(pieces[index]) or "\ufffd" in pieces[index]]:
            current = max(current, int(votes[voters].sum(dim=0).argmax()))
        phrases[current] += tokens[start:stop]
    return [tokenizer.decode(phrase) for phrase in phrases]


def _attention(model: Any, tokens: list[int], encoded: Tensor, num_frames: int) -> Tensor:
    """Returns how much each token attends to each frame, [tokens, frames], in the heads that follow the speech."""
    layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
    upper_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    listed = getattr(model.generation_config, "alignment_heads", None) or []
    # A distilled model may still list the heads of its teacher.
    chosen = listed if listed and all(layer < layers and head < heads for layer, head in listed) else upper_half
    usual = model.config._attn_implementation
    model.set_attn_implementation("eager")  # the fused kernels do not return their weights
    try:
        ids = torch.tensor([tokens], device=encoded.device)
        output = model.get_decoder()(ids, encoder_hidden_states=encoded[None], output_attentions=True, use_cache=False)
    finally:
        model.set_attn_implementation(usual)
    weights = torch.stack([output.cross_attentions[layer][0, head, :, :num_frames] for layer, head in chosen]).cpu()
    deviation, mean = torch.std_mean(weights, dim=1, keepdim=True)  # some frames draw every token's attention
    return ((weights - mean) / (deviation + 1e-9)).mean(dim=0)


def _word_starts(tokenizer: Any, tokens: list[int]) -> list[int]:
    firsts = (tokenizer.decode(tokens[index : index + 3])[:1] for index in range(1, len(tokens)))
    return [0] + [
        index for index, first in enumerate(firsts, 1) if first == " " or (first.isalpha() and UNSPACED.match(first))
    ]
