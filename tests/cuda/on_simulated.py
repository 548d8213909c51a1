"""What test_simulated.py runs in the simulated device's process."""

import functools
import gc
from unittest import mock

import torch

from tests.cuda import extraction, synthesis, training
from tests.cuda.simulated import syncs
from tests.cuda.simulated.installing import install
from tests.cuda.simulated.tensor import DEVICE
from tts_core.checkpoint.bundle import read_bundle
from tts_core.models import discriminators, griffin_lim, mel_fit
from tts_core.train import averages
from tts_core.train.stepper import Stepper

_NUM_UPDATES = 3
"""By the third, the caches are filled and a codec knows that its codebooks have started."""


def set_up():
    """Each operator passes through Python here, so whatever only repeats the same code is cut short."""
    install()
    discriminators._PERIODS, discriminators._STFT_SIZES, discriminators._RESOLUTIONS = (3,), (256,), (512,)
    discriminators._BAND_EDGES = (0.0, 0.5, 1.0)
    griffin_lim._ITERATIONS, mel_fit._ITERATIONS, averages._EMA_PERIOD = 2, 2, 1
    torch.amp.GradScaler = functools.partial(torch.amp.GradScaler, init_scale=16)  # as if it had settled
    gc.freeze()


def loop(name, inputs, folder, dtype):
    """The scenario's differences, and the host's waits in the unbroken run's last update and its averaging."""
    counts = {Stepper: [], averages.Averages: []}

    def counted(owner, update):
        def run(*args):
            with syncs.counting() as count:
                update(*args)
            counts[owner].append(count)

        return mock.patch.object(owner, "update", run)

    with counted(Stepper, Stepper.update), counted(averages.Averages, averages.Averages.update):
        differences = training.loop(name, inputs, folder, DEVICE, dtype, _NUM_UPDATES)
    return differences, dict(counts[Stepper][_NUM_UPDATES - 1] + counts[averages.Averages][_NUM_UPDATES - 1])


def with_counts(scenario, *args):
    with syncs.counting() as count:
        return scenario(*args), dict(count)


def one_update(name, inputs, folder):
    """Returns the host's waits in the whole run."""
    with syncs.counting() as count:
        training.train(name, inputs, folder, DEVICE, "bfloat16", "--max-steps", 1, "--oom-check", False)
    return dict(count)


def with_planted(target, replacement, job, *args):
    with mock.patch(target, replacement):
        return job(*args)


def covered(inputs, folder):
    """The names of the tasks that the scenarios train, and the kinds of bundle that they write or run."""
    tasks = [training.build(name, inputs, folder, DEVICE, "float32")[0] for name in training.TRAININGS]
    bundles = [*map(inputs.bundle, synthesis.SYNTHESIZERS), *(each(inputs) for each in extraction.TOKENIZERS.values())]
    blueprints = [each.blueprint for each in (*tasks, *map(read_bundle, bundles))]
    return {type(task).__name__ for task in tasks}, {blueprint.config["kind"] for blueprint in blueprints}
