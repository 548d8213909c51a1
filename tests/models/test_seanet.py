import torch
import torch.nn.functional as F

from tts_core.models.speech_tokenizer.seanet import EluFromExp


def test_the_elu_for_training_has_the_values_and_gradients_of_pytorchs():
    x = torch.tensor([-200, -5, -1, -1e-3, 0, 1e-9, 1e-3, 1, 200], requires_grad=True)
    ours, theirs, weights = EluFromExp.apply(x), F.elu(x), torch.arange(1.0, 10)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-7)
    torch.testing.assert_close(*(torch.autograd.grad(each, x, weights) for each in (ours, theirs)))
