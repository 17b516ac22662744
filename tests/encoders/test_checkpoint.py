import json
import shutil
import textwrap

import huggingface_hub
import pytest
import torch
from huggingface_hub.errors import EntryNotFoundError
from safetensors.torch import save_file
from transformers import WhisperConfig, WhisperForConditionalGeneration

from protovox.encoders.load import load_encoder
from protovox.errors import InputError

SIZES = {"d_model": 8, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8, "encoder_layers": 2, "decoder_layers": 1}
HEADS = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
# What MLX's conversion writes for whisper-tiny, less the decoder's sizes.
MLX_CONFIG = {
    "model_type": "whisper",
    "n_mels": 80,
    "n_audio_ctx": 1500,
    "n_audio_state": 384,
    "n_audio_layer": 4,
}


def serve_as_hub(folder, monkeypatch):
    def download(_, name):
        if not (folder / name).exists():
            raise EntryNotFoundError(name)
        assert not name.endswith(".bin")
        return folder / name

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "file_exists", lambda _, name: (folder / name).exists())
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda _, local_dir: shutil.copytree(folder, local_dir)
    )
    return "somebody/model"


@pytest.mark.parametrize("on_hub", [False, True])
def test_pickled_weights_are_refused_with_code_that_converts_them(on_hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = WhisperForConditionalGeneration(WhisperConfig(**SIZES, **HEADS))
    model.save_pretrained(folder := tmp_path / "it's a model")
    expected = load_encoder(folder).settings["weights"]
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Only pickled") as refusal:
        patch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was loaded"))
        load_encoder(serve_as_hub(folder, monkeypatch) if on_hub else folder)
    exec(textwrap.dedent(str(refusal.value).partition(":\n")[2]), {})
    assert load_encoder("converted").settings["weights"] == expected
    assert not (folder / "model.safetensors").exists()


@pytest.mark.parametrize("file", ["weights.safetensors", "model.safetensors"])
@pytest.mark.parametrize("config", [MLX_CONFIG, WhisperConfig().to_dict()], ids=["mlx", "transformers"])
def test_an_mlx_checkpoint_is_named_as_such(config, file, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file({"encoder.blocks.0.mlp1.weight": torch.zeros(4, 1)}, tmp_path / file)
    with pytest.raises(InputError, match=r"MLX.*openai/whisper"):
        load_encoder(tmp_path)


def test_a_hub_model_without_weights_is_not_blamed_on_the_network(tmp_path, monkeypatch):
    WhisperConfig().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"has no model\.safetensors on the hub"):
        load_encoder(serve_as_hub(tmp_path, monkeypatch))
