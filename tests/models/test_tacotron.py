import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch._subclasses import FakeTensorMode

from tests.models.tiny import assert_within
from tests.tiny_tacotron import TOKENS, tiny_tacotron
from tts_core.models.layers import length_mask
from tts_core.models.tacotron.architecture import TacotronArchitecture
from tts_core.models.tacotron.decoder import LstmState, ZoneoutLstm
from tts_core.models.tacotron.model import GRACE_FRAMES, TAIL_FRAMES, Tacotron, Text
from tts_core.models.tacotron.noise import Noise

NEVER, AT_ONCE = -50.0, 50.0
properties = settings(derandomize=True, deadline=None, max_examples=25)


def text_of(*lengths):
    """The padding holds real tokens, so that only the lengths tell it."""
    ids = torch.randint(len(TOKENS), (len(lengths), max(lengths)), generator=torch.Generator().manual_seed(0))
    return Text(ids, torch.tensor(lengths), torch.arange(len(lengths)) % 3)


def row_of(text, row):
    return Text(text.ids[row, None, : text.num_tokens[row]], text.num_tokens[row, None], text.voices[row, None])


def seeded(*seeds):
    return [torch.Generator().manual_seed(seed) for seed in seeds]


def assert_stepwise(weights):
    """Of [steps, tokens]. What crosses each boundary between tokens is neither negative nor more than was beside it."""
    before = torch.cat([F.one_hot(torch.tensor([0]), weights.shape[1]), weights[:-1]])
    moved = (before - weights).cumsum(dim=1)
    assert (weights >= 0).all() and (moved > -1e-5).all() and (moved < before + 1e-5).all()


@properties
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.floats(-6, 6), st.integers(1, 2), st.booleans())
def test_attention_moves_at_most_one_token_a_step_and_never_into_padding(lengths, stay, reduction, bfloat16):
    model, text = tiny_tacotron(stay=stay, num_mels=4), text_of(*lengths)
    with torch.no_grad(), torch.autocast("cpu", enabled=bfloat16):
        predicted = model(text, torch.randn(len(lengths), 24, 4), torch.full((len(lengths),), 24), reduction)
    for weights, length in zip(predicted.attention, lengths, strict=True):
        assert not weights[:, length + 1 :].any()  # after the end mark
        assert_stepwise(weights[::reduction, : length + 1])
        assert_within(weights[: length * reduction].sum(dim=1), torch.ones(min(24, length * reduction)), 1e-5)


@properties
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.floats(-6, 6), st.floats(-6, 0), st.integers(1, 40))
def test_running_free_is_stepwise_ends_and_is_the_same_alone_as_in_a_batch(lengths, stay, stop, limit):
    model, text, rows = tiny_tacotron(stop, stay, num_mels=4), text_of(*lengths), range(len(lengths))
    limits = [limit + 7 * row for row in rows]
    for row, speech in enumerate(model.generate(text, limits, seeded(*rows))):
        [alone] = model.generate(row_of(text, row), [limits[row]], seeded(row))
        assert 1 <= len(speech.mel) <= limits[row] and speech.ended_by == alone.ended_by
        assert_within(speech.mel, alone.mel, 1e-4)
        assert_within(speech.attention, alone.attention, 1e-4)
        assert_stepwise(speech.attention[::2])


@torch.no_grad()
@pytest.mark.parametrize("reduction", [1, 2])
def test_teacher_forcing_is_blind_to_what_the_padding_holds(reduction):
    model, text, num_frames = tiny_tacotron(), text_of(3, 8), torch.tensor([11, 30])
    mel = torch.randn(2, 30, 100).masked_fill(~length_mask(num_frames, 30)[..., None], -23.03)
    both = model(text, mel, num_frames, reduction, seeded(0, 1))
    alone = model(row_of(text, 0), mel[:1, :11], num_frames[:1], reduction, seeded(0))
    assert_within(both.mel[0, :11], alone.mel[0], 1e-5)
    assert_within(both.stop_logits[0, : 11 + TAIL_FRAMES], alone.stop_logits[0], 1e-5)


@torch.no_grad()
@pytest.mark.parametrize("reduction", [1, 2])
def test_running_free_equals_teacher_forcing_on_its_own_frames_with_the_postnet_on_all(reduction):
    model, text = tiny_tacotron(NEVER, stay=3), text_of(9)
    model.reduction.fill_(reduction)
    model.mel_mean.normal_()
    model.mel_std.fill_(2)
    [refined] = model.generate(text, [41], seeded(0))
    silencer = model.postnet.register_forward_hook(lambda *args: torch.zeros_like(args[-1]))
    [coarse] = model.generate(text, [41], seeded(0))
    silencer.remove()
    forced = model(text, coarse.mel[None], torch.tensor([41]), reduction, seeded(0))
    assert_within(forced.coarse[0], coarse.mel, 1e-4)
    assert_within(forced.mel[0], refined.mel, 1e-4)
    assert (refined.mel - coarse.mel).abs().mean(dim=1).min() > 0.1


@torch.no_grad()
def test_a_frame_is_predicted_from_earlier_groups_only():
    model, text, mel = tiny_tacotron(), text_of(5), torch.randn(1, 12, 100)

    def first_affected(frame):
        changed = mel.index_fill(1, torch.tensor(frame), 9)
        a, b = (model(text, each, torch.tensor([12]), 2, seeded(0)).coarse[0] for each in (mel, changed))
        return (a != b).any(dim=1).nonzero()[:1].flatten().tolist()

    assert (first_affected(4), first_affected(5)) == ([], [6])


@pytest.mark.parametrize("source", ["tokens", "prenet", "zoneout", "energy"])
def test_each_kind_of_noise_stays_on_at_inference(source, monkeypatch):
    model, text, draw_tokens, draw_steps = tiny_tacotron(NEVER), text_of(9), Noise.for_tokens, Noise.for_steps
    state = torch.get_rng_state()
    [usual], [again] = (model.generate(text, [20], seeded(0)) for _ in range(2))
    assert usual.mel.equal(again.mel) and state.equal(torch.get_rng_state())

    def rolled(noise, count):
        drawn = draw_steps(noise, count)
        return drawn._replace(**{source: getattr(drawn, source).roll(1, -1)})

    if source == "tokens":
        monkeypatch.setattr(Noise, "for_tokens", lambda noise: draw_tokens(noise).roll(1, -1))
    else:
        monkeypatch.setattr(Noise, "for_steps", rolled)
    assert (model.generate(text, [20], seeded(0))[0].mel - usual.mel).abs().max() > 1e-3


@pytest.mark.parametrize("generators", [None, seeded(0, 1)])
def test_the_noise_has_the_published_strength(generators):
    torch.manual_seed(0)
    noise = Noise(tiny_tacotron().arch, torch.ones(2, 20, dtype=torch.bool), generators).for_steps(500)
    measured = torch.stack([noise.prenet.mean(), noise.prenet.std(), noise.zoneout.mean(), noise.energy.std()])
    torch.testing.assert_close(measured, torch.tensor([1, 1, 0.1, 2]), rtol=0.05, atol=0)


def test_stopping_is_drawn_unless_there_is_a_threshold():
    model, text = tiny_tacotron(stop=-1.386, stay=9), text_of(*[3] * 200)  # a chance of 0.2 a frame

    def lengths(threshold):
        return torch.tensor(
            [len(each.mel) for each in model.generate(text, [30] * 200, seeded(*range(200)), threshold)]
        )

    assert lengths(None).float().mean() == pytest.approx(5, abs=1) and len(lengths(None).unique()) > 8
    assert (lengths(0.19).unique().tolist(), lengths(0.21).unique().tolist()) == ([1], [30])


def test_a_small_chance_of_stopping_counts_only_near_the_end_of_the_text():
    spoken = tiny_tacotron(stop=-1.386, stay=-50).generate(text_of(*[12] * 50), [99] * 50, seeded(*range(50)))
    assert (
        min(len(each.mel) for each in spoken) == 2 * 8 + 1
    )  # at a token a step, the ninth step reaches the last three


@pytest.mark.parametrize(
    ("stop", "stay", "ending", "num_frames"),
    [(AT_ONCE, 0, "stop token", 1), (NEVER, -50, "attention", 2 * 5 + GRACE_FRAMES), (NEVER, 50, "limit", 77)],
)
def test_the_three_endings(stop, stay, ending, num_frames):
    [speech] = tiny_tacotron(stop, stay).generate(text_of(5), [77], seeded(0))
    assert (speech.ended_by, len(speech.mel)) == (ending, num_frames)


@torch.no_grad()
def test_the_lstm_is_torchs_and_zoneout_holds_the_hidden_state_only():
    ours, theirs = ZoneoutLstm(5), nn.LSTMCell(5, 5)
    weights = {"weight_ih": ours.input.weight, "bias_ih": ours.input.bias, "weight_hh": ours.recurrent.weight}
    theirs.load_state_dict({**weights, "bias_hh": torch.zeros(20)})
    (x, *state), held = torch.randn(3, 2, 5), torch.tensor([0.0, 1, 0, 0, 1])
    hidden, cell = theirs(x, tuple(state))
    expected = LstmState(torch.where(held.bool(), state[0], hidden), cell)
    assert_within(ours(ours.input(x), held, LstmState(*state)), expected, 1e-6)


@torch.no_grad()
def test_the_encoder_ends_as_torchs_packed_bidirectional_gru():
    cbhg, lengths, seen = tiny_tacotron().cbhg, torch.tensor([7, 3]), []
    gru = nn.GRU(8, 8, batch_first=True, bidirectional=True)
    reverse = {f"{name}_reverse": weight for name, weight in cbhg.backward.state_dict().items()}
    gru.load_state_dict({**cbhg.onward.state_dict(), **reverse})
    cbhg.onward.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    mask = length_mask(lengths, 7)
    ours = cbhg(torch.randn(2, 7, 8), mask)
    packed, _ = gru(nn.utils.rnn.pack_padded_sequence(seen[0], lengths, batch_first=True))
    assert_within(ours[mask], nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)[0][mask], 1e-6)


def test_the_decoder_step_is_one_graph():
    model, text = tiny_tacotron(NEVER), text_of(4, 6)
    eager = model.generate(text, [20, 20], seeded(0, 1))
    model.decoder.compile(fullgraph=True, backend="aot_eager")
    for compiled, expected in zip(model.generate(text, [20, 20], seeded(0, 1)), eager, strict=True):
        assert_within(compiled.mel, expected.mel, 1e-5)


def test_a_training_pass_reads_nothing_on_the_host():
    with FakeTensorMode():  # whose tensors have no values to read
        lengths = torch.empty(2, dtype=torch.long)
        text = Text(torch.empty(2, 3, dtype=torch.long), lengths, lengths)
        assert tiny_tacotron().train()(text, torch.empty(2, 4, 100), lengths, 2).mel.shape == (2, 4, 100)


def test_the_published_size():
    with torch.device("meta"):
        model = Tacotron(TacotronArchitecture(vocab_size=255, num_mels=80))
    assert round(sum(weight.numel() for weight in model.parameters()) / 1e6) == 13
