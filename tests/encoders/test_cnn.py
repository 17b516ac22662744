import copy

import numpy as np
import pytest
import torch
from torch import nn

from protovox.encoders.images import VIRIDIS, spectrogram_levels
from protovox.encoders.trainable.cnn import SmallSpectrogramCnn, SpectrogramCnn


def tone(hertz, samples=16000):
    return np.sin(2 * np.pi * hertz * np.arange(samples) / 16000).astype(np.float32)


def stock_network(encoder):
    """The paper's network from torch's own layers, in fp64, with the encoder's weights."""
    layers = []
    for block, pooling in zip(encoder.blocks, (2, 2, 4, 2), strict=True):
        layers += [*copy.deepcopy([block.convolution, block.norm]), nn.ReLU(), nn.MaxPool2d(pooling)]
    return nn.Sequential(*layers, nn.Flatten()).double()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.bfloat16, 0.5)])
@pytest.mark.parametrize("kept", [0, 2**20])
def test_training_gives_the_values_gradients_and_statistics_of_stock_layers(
    monkeypatch, dtype, tolerance, kept
):
    """Rounding to bf16 changes which place wins some poolings, as it does under stock autocast."""
    monkeypatch.setattr("protovox.encoders.trainable.cnn._LOT_PIXELS", 2 * 64**2)  # two uneven lots
    monkeypatch.setattr("protovox.encoders.trainable.cnn._KEPT_PIXELS", kept)
    torch.manual_seed(0)
    encoder = SmallSpectrogramCnn()
    encoder.dropout.p = 0
    for block in encoder.blocks:
        nn.init.normal_(block.norm.weight)  # negative scales too
        nn.init.normal_(block.norm.bias, 0, 0.3)
    levels = np.random.default_rng(0).integers(0, 256, (3, 64, 64), dtype=np.uint8)
    levels[:, 40:] = 0  # silence, where the places of a pooling window tie
    stock = stock_network(encoder)
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        ours = encoder(encoder.collate([encoder.features_of(image) for image in levels]))
    colours = np.frombuffer(VIRIDIS, np.uint8).reshape(256, 3) / 256
    theirs = stock(torch.from_numpy(colours[levels]).permute(0, 3, 1, 2))
    direction = torch.randn(ours.shape)
    for vectors in (ours, theirs):
        (vectors * direction).sum().backward()

    def results(vectors, network):
        statistics = [value for name, value in network.named_buffers() if "running" in name]
        return [vectors, *(weight.grad for weight in network.parameters()), *statistics]

    assert ours.dtype == dtype and (ours - theirs).norm() < tolerance / 10 * theirs.norm()
    for got, expected in zip(results(ours, encoder), results(theirs, stock), strict=True):
        assert (got - expected).norm() < tolerance * expected.norm()


def test_a_clips_vector_depends_neither_on_its_level_nor_on_its_batch():
    encoder = SpectrogramCnn().eval()
    noise = np.random.default_rng(0).standard_normal((2, 9000), dtype=np.float32)
    with torch.no_grad():
        together = encoder(encoder.collate([encoder.features(samples) for samples in noise]))
        alone = encoder(encoder.collate([encoder.features(noise[1] / 64)]))
    assert together.shape == (2, 2048) == (2, encoder.width)
    torch.testing.assert_close(together[1], alone[0], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("hertz", [500, 4000, 7500])
def test_the_image_runs_linearly_up_to_8_khz(hertz):
    levels = spectrogram_levels(tone(hertz), 256)
    assert levels.shape == (256, 256)
    assert (levels.argmax(0) == hertz / 8000 * 256 - 1).all()


def test_40_db_less_is_half_way_down_the_colour_map():
    levels = spectrogram_levels(tone(1000) + tone(3000) / 100, 256)
    assert np.abs(levels[[31, 95]].mean(1) - [255, 127.5]).max() < 1


def test_the_colours_are_viridis():
    assert [VIRIDIS[3 * at : 3 * at + 3].hex() for at in (0, 128, 255)] == ["440154", "21918c", "fde725"]


@pytest.mark.parametrize("samples", [np.zeros(16000, np.float32), tone(500, 100)])
def test_silence_and_tiny_clips_give_finite_vectors(samples):
    encoder = SmallSpectrogramCnn()
    assert encoder(encoder.collate([encoder.features(samples)] * 2)).isfinite().all()
