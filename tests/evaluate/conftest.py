import json

import pytest
import torch
import transformers


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Saves a random wav2vec 2.0 in the hub's layout. With `always_a`, a CTC model hears "a" in any sound."""

    def save(architecture="Wav2Vec2ForCTC", always_a=False):
        folder = tmp_path_factory.mktemp(architecture)
        vocabulary = {token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *"ABCDE"])}
        (folder / "vocab.json").write_text(json.dumps(vocabulary))
        transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
        config = transformers.Wav2Vec2Config(
            vocab_size=len(vocabulary),
            hidden_size=16,
            intermediate_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            conv_dim=[8] * 7,
            tdnn_dim=[16] * 5,
            xvector_output_dim=16,
            initializer_range=0.3,
        )
        torch.manual_seed(0)
        model = getattr(transformers, architecture)(config)
        if always_a:
            model.lm_head.bias.data[vocabulary["A"]] = 1000
        model.save_pretrained(folder)
        return folder

    return save
