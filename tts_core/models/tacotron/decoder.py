"""Tacotron's decoder. No step reads a tensor on the host or draws a random number, so each compiles as one graph."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.tacotron.architecture import TacotronArchitecture
from tts_core.models.tacotron.layers import Prenet
from tts_core.models.tacotron.noise import StepNoise


class Memory(NamedTuple):
    """The attention's inputs that stay the same over all decoder steps."""

    values: Tensor
    """[batch, tokens, memory_dim]"""
    keys: Tensor
    """[batch, tokens, attention_dim]"""
    mask: Tensor
    direction: Tensor
    """The weight-normalised vector v of additive attention, [attention_dim]."""


class LstmState(NamedTuple):
    hidden: Tensor
    cell: Tensor


class AttentionState(NamedTuple):
    lstm: LstmState
    weights: Tensor
    """The attention weights, [batch, tokens]. They sum to 1, minus the mass that has moved past the last token."""
    context: Tensor


class State(NamedTuple):
    attention: AttentionState
    lstms: tuple[LstmState, ...]


def _lstm(gates: Tensor, cell: Tensor) -> LstmState:
    """Returns an LSTM cell's new state, given its gate pre-activations.

    Unlike torch's LSTMCell, this lets the caller compute the input projection for all steps at once.
    """
    input_gate, forget_gate, candidate, output_gate = gates.float().chunk(4, dim=-1)
    cell = torch.addcmul(forget_gate.sigmoid() * cell, input_gate.sigmoid(), candidate.tanh())
    return LstmState(output_gate.sigmoid() * cell.tanh(), cell)


class Attention(nn.Module):
    """Stepwise monotonic attention: at each step, a token's weight either stays or moves to the next token."""

    def __init__(self, arch: TacotronArchitecture) -> None:
        super().__init__()
        self.input = nn.Linear(arch.prenet_dim, 4 * arch.attention_rnn_dim)
        self.recurrent = nn.Linear(arch.attention_rnn_dim + arch.memory_dim, 4 * arch.attention_rnn_dim, bias=False)
        self.key = nn.Linear(arch.memory_dim, arch.attention_dim)
        self.query = nn.Linear(arch.attention_rnn_dim, arch.attention_dim, bias=False)
        self.direction = nn.Parameter(torch.randn(arch.attention_dim) * arch.attention_dim**-0.5)
        self.gain = nn.Parameter(torch.tensor(arch.attention_dim**-0.5))
        self.bias = nn.Parameter(torch.tensor(0.0))

    def memory(self, values: Tensor, mask: Tensor) -> Memory:
        return Memory(values, self.key(values), mask, self.gain * F.normalize(self.direction, dim=0))

    def forward(self, gates: Tensor, noise: Tensor, state: AttentionState, memory: Memory) -> AttentionState:
        """Runs one step. `gates` comes from `self.input`, and `noise` is [batch, tokens]."""
        lstm = _lstm(gates + self.recurrent(torch.cat([state.lstm.hidden, state.context], dim=-1)), state.lstm.cell)
        energy = (self.query(lstm.hidden)[:, None] + memory.keys).tanh() @ memory.direction
        staying = state.weights * (energy.float() + self.bias + noise).sigmoid()
        weights = (staying + F.pad(state.weights - staying, (1, -1))) * memory.mask
        return AttentionState(lstm, weights, (weights[..., None] * memory.values).sum(dim=1))


class ZoneoutLstm(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.input, self.recurrent = nn.Linear(dim, 4 * dim), nn.Linear(dim, 4 * dim, bias=False)

    def forward(self, gates: Tensor, zoneout: Tensor, state: LstmState) -> LstmState:
        """Runs one step. `gates` comes from `self.input`."""
        hidden, cell = _lstm(gates + self.recurrent(state.hidden), state.cell)
        return LstmState(hidden.lerp(state.hidden, zoneout), cell)


class Decoder(nn.Module):
    def __init__(self, arch: TacotronArchitecture) -> None:
        super().__init__()
        self.arch = arch
        self.prenet = Prenet(arch.num_mels, arch.prenet_dim)
        self.attention = Attention(arch)
        self.input = nn.Linear(arch.attention_rnn_dim + arch.memory_dim, arch.decoder_dim)
        self.lstms = cast(Sequence[ZoneoutLstm], nn.ModuleList(ZoneoutLstm(arch.decoder_dim) for _ in range(2)))
        self.head = nn.Linear(arch.decoder_dim, arch.max_reduction * (arch.num_mels + 1))

    def start(self, memory: Memory) -> State:
        def zeros(dim: int) -> Tensor:
            return memory.mask.new_zeros(len(memory.mask), dim, dtype=torch.float32)

        def lstm(dim: int) -> LstmState:
            return LstmState(zeros(dim), zeros(dim))

        on_first_token = F.pad(zeros(memory.mask.shape[1] - 1), (1, 0), value=1)
        attention = AttentionState(lstm(self.arch.attention_rnn_dim), on_first_token, zeros(self.arch.memory_dim))
        return State(attention, tuple(lstm(self.arch.decoder_dim) for _ in self.lstms))

    def forward(self, frame: Tensor, noise: StepNoise, state: State, memory: Memory) -> tuple[Tensor, State]:
        """Runs one step from the previous `frame` [batch, mels], and returns the output and the new state.

        The output is [batch, max_reduction, mels + 1]: the next frames, each with its stop logit.
        """
        gates = self.attention.input(self.prenet(frame, noise.prenet))
        attention = self.attention(gates, noise.energy, state.attention, memory)
        x, lstms = self.input(torch.cat([attention.lstm.hidden, attention.context], dim=-1)), []
        for lstm, zoneout, before in zip(self.lstms, noise.zoneout.chunk(2, dim=-1), state.lstms, strict=True):
            lstms.append(lstm(lstm.input(x), zoneout, before))
            x = x + lstms[-1].hidden
        return self._frames(x), State(attention, tuple(lstms))

    def teacher_forced(self, frames: Tensor, noise: StepNoise, memory: Memory) -> tuple[Tensor, Tensor]:
        """Returns the outputs and attention weights that `forward` gives for each of `frames` [steps, batch, mels].

        With the inputs known, each layer can run through all steps before the next, with little left in its loop.
        """
        (attention, starts), attended = self.start(memory), []
        for gates, energy in zip(self.attention.input(self.prenet(frames, noise.prenet)), noise.energy, strict=True):
            attention = self.attention(gates, energy, attention, memory)
            attended.append((attention.lstm.hidden, attention.context, attention.weights))
        queries, contexts, weights = map(torch.stack, zip(*attended, strict=True))
        x = self.input(torch.cat([queries, contexts], dim=-1))
        for lstm, zoneouts, state in zip(self.lstms, noise.zoneout.chunk(2, dim=-1), starts, strict=True):
            hidden = []
            for gates, zoneout in zip(lstm.input(x), zoneouts, strict=True):
                state = lstm(gates, zoneout, state)
                hidden.append(state.hidden)
            x = x + torch.stack(hidden)
        return self._frames(x), weights

    def _frames(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round a log mel by up to 0.03
            return self.head(x).unflatten(-1, (self.arch.max_reduction, -1))
