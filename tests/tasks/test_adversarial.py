import pytest
import torch

from tests import peers
from tests.models.tiny import assert_within
from tts_core.checkpoint.weights import load_weights
from tts_core.models.discriminators import MIN_SAMPLES, Discriminators
from tts_core.tasks.adversarial import DISCRIMINATOR, Adversary, Objective
from tts_core.tasks.config import AdversarialConfig
from tts_core.tasks.vocoder.build import VOCOS_OBJECTIVE
from tts_core.train.config import OptimConfig

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm")


@pytest.mark.parametrize(
    ("family", "package", "name"),
    [
        ("mpd", "speechtokenizer", "MultiPeriodDiscriminator"),
        ("msd", "speechtokenizer", "MultiScaleDiscriminator"),
        ("mstftd", "speechtokenizer", "MultiScaleSTFTDiscriminator"),
        ("mrd", "vocos", "MultiResolutionDiscriminator"),
    ],
)
@torch.no_grad()
def test_published_discriminators_load_and_judge_alike(family, package, name):
    theirs = getattr(getattr(peers, package)("discriminators"), name)(*[32] * (family == "mstftd"))
    ours, audio = Discriminators([family]), torch.randn(1, MIN_SAMPLES + 3)
    load_weights(ours[family], theirs.state_dict(), name)
    outputs = ours(audio)[family]
    logits, _, features, _ = theirs(*[audio if package == "vocos" else audio[:, None]] * 2)
    for output, their_logits, their_features in zip(outputs, logits, features, strict=True):
        assert_within(output.logits.flatten(), their_logits.flatten(), 1e-5)
        torch.testing.assert_close(output.features, their_features, atol=1e-4, rtol=1e-4)


def losses_of(objective, step=0, mel_only_steps=0):
    torch.manual_seed(0)
    adversary = Adversary(objective, AdversarialConfig(mel_only_steps, discriminator_channels=1), OptimConfig())
    real, fake = torch.randn(2, MIN_SAMPLES), torch.randn(2, MIN_SAMPLES, requires_grad=True)
    nets = {DISCRIMINATOR: adversary.discriminators}
    return adversary.discriminators, real, fake, adversary.losses(nets, real, fake, step, 3 + 0 * fake.sum(), {})


def test_hinge_losses_are_those_of_vocos():
    theirs = peers.vocos("loss")
    net, real, fake, losses = losses_of(VOCOS_OBJECTIVE)
    discriminator, generator = 0, 3
    for family, weight in (("mpd", 1 / 5), ("mrd", 0.1 / 3)):
        (real_logits, real_maps), (fake_logits, fake_maps) = (zip(*net(x)[family], strict=True) for x in (real, fake))
        discriminator += weight * theirs.DiscriminatorLoss()(real_logits, fake_logits)[0]
        generator += weight * (
            theirs.GeneratorLoss()(fake_logits)[0] + theirs.FeatureMatchingLoss()(real_maps, fake_maps)
        )
    assert_within(torch.stack([loss.value for loss in losses]), torch.cat([discriminator, generator]), 1e-5)


def test_least_squares_losses_are_those_of_bigvgan():
    theirs = pytest.importorskip("bigvgan.loss")
    net, real, fake, losses = losses_of(Objective({"mpd": 1.0}, "least-squares", averaged=False, feature_weight=2.0))
    (real_logits, real_maps), (fake_logits, fake_maps) = (zip(*net(x)["mpd"], strict=True) for x in (real, fake))
    discriminator = theirs.discriminator_loss(real_logits, fake_logits)[0]
    generator = 3 + theirs.generator_loss(fake_logits)[0] + theirs.feature_loss(real_maps, fake_maps)
    assert_within(torch.stack([loss.value for loss in losses]), torch.stack([discriminator, generator]), 1e-4)


def test_each_loss_reaches_its_own_network_only():
    net, _, fake, losses = losses_of(VOCOS_OBJECTIVE)
    next(losses).value.backward()
    assert fake.grad is None and all(weight.grad is not None for weight in net.parameters())
    net.zero_grad()
    next(losses).value.backward()
    assert fake.grad.any() and all(weight.grad is None and weight.requires_grad for weight in net.parameters())


def test_the_generator_meets_the_updated_discriminators():
    *_, untouched = losses_of(VOCOS_OBJECTIVE)
    net, _, _, losses = losses_of(VOCOS_OBJECTIVE)
    next(losses).value.backward()
    torch.optim.SGD(net.parameters(), 1.0).step()
    assert next(losses).value != list(untouched)[-1].value


@pytest.mark.parametrize(("step", "roles"), [(4, ["model"]), (5, [DISCRIMINATOR, "model"])])
def test_the_mel_only_start(step, roles):
    assert [loss.role for loss in losses_of(VOCOS_OBJECTIVE, step, mel_only_steps=5)[-1]] == roles
