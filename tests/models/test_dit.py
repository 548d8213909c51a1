import pytest
import torch

from tests.models.tiny import architecture, assert_within, inputs, upstream_f5, velocity
from tests.peers import f5_tts
from tts_core.models.f5.architecture import SIZES, F5Architecture
from tts_core.models.f5.dit import ConvPosition
from tts_core.models.f5.flow import F5
from tts_core.models.layers import length_mask


@pytest.mark.parametrize("conditional", [True, False])
@pytest.mark.parametrize("variant", ["v0", "v1"])
@pytest.mark.parametrize("options", [{}, {"qk_norm": True}, {"long_skip": True}, {"text_depth": 0}], ids=str)
def test_equals_upstream(variant, options, conditional):
    arch = architecture(variant=variant, **options)
    theirs, ours = upstream_f5(arch), F5(arch).eval()
    ours.load_state_dict(theirs.state_dict())
    given = inputs(arch)
    expected = theirs.transformer(*given, drop_audio_cond=not conditional, drop_text=not conditional)
    assert expected.std() > 0.3
    assert_within(velocity(ours, *given, conditional), expected, 1e-5)


def test_the_variants_differ_on_the_same_weights():
    theirs, ours = upstream_f5(architecture(variant="v0")), F5(architecture(variant="v1")).eval()
    ours.load_state_dict(theirs.state_dict())
    given = inputs(ours.arch)
    assert (velocity(ours, *given) - theirs.transformer(*given)).abs().max() > 0.1


@pytest.mark.parametrize(
    ("size", "settings", "millions"),
    [
        ("base", {"dim": 1024, "depth": 22, "heads": 16}, 337.1),
        ("small", {"dim": 768, "depth": 18, "heads": 12}, 159.2),
    ],
)
def test_presets_have_upstreams_names_shapes_and_order(size, settings, millions):
    dit, cfm = f5_tts("model.backbones.dit").DiT, f5_tts("model.cfm").CFM
    with torch.device("meta"):
        theirs = cfm(dit(**settings, ff_mult=2, text_dim=512, conv_layers=4, text_num_embeds=2545))
        ours = F5(F5Architecture(2545, **SIZES[size]))

    def layout(named):
        return [(name, weight.shape) for name, weight in named]

    assert layout(ours.named_parameters()) == layout(theirs.named_parameters())
    assert layout(ours.state_dict().items()) == layout(theirs.state_dict().items())
    assert round(sum(weight.numel() for weight in ours.parameters()) / 1e6, 1) == millions


@pytest.mark.parametrize("dim", [192, 1024])
def test_the_position_convolutions_ignore_padding_in_either_memory_layout(dim):
    torch.manual_seed(0)
    layer, x = ConvPosition(dim, kernel_size=31), torch.randn(2, 40, dim)
    expected = x[1, :25].T
    for conv in layer.conv1d.values():
        expected = torch.nn.functional.mish(torch.conv1d(expected, conv.weight, conv.bias, padding=15, groups=16))
    mask = length_mask(torch.tensor([40, 25]), 40)
    torch.testing.assert_close(layer(x, mask)[1, :25], expected.T)
