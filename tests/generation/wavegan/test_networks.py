import numpy as np
import pytest
import torch
from torch.nn import functional

from protovox.generation.wavegan.networks import SAMPLES, Critic, Generator, Strided, phase_shuffle
from protovox.generation.wavegan.trainer import draw_chunks, gradient_penalty, prepare, restore


@pytest.mark.parametrize("transposed", [False, True])
def test_a_layer_is_a_convolution_of_25_taps_and_stride_4(transposed):
    torch.manual_seed(0)
    layer = Strided(3, 5, transposed)
    torch.nn.init.normal_(layer.bias)
    signal, weight = torch.randn(2, 64, 5 if transposed else 3), layer.weight.transpose(1, 2)
    if transposed:
        expected = functional.conv_transpose1d(signal.mT, weight, layer.bias, 4)[..., 10:-11]
    else:
        expected = functional.conv1d(functional.pad(signal.mT, (10, 11)), weight, layer.bias, 4)
    torch.testing.assert_close(layer(signal), expected.mT)


@pytest.mark.parametrize("shift", range(-2, 3))
def test_phase_shuffle_fills_the_gap_by_reflection(shift):
    expected = np.pad(np.arange(8), 2, "reflect")[2 - shift : 10 - shift]
    assert phase_shuffle(torch.arange(8).view(1, 8, 1), shift).flatten().tolist() == expected.tolist()


def test_the_paper_size_has_the_layers_of_donahue_et_al():
    convolutions = 25 * (1024 * 512 + 512 * 256 + 256 * 128 + 128 * 64 + 64)
    with torch.device("meta"):
        sizes = [
            sum(weight.numel() for weight in network(64).parameters()) for network in (Generator, Critic)
        ]
    assert sizes == [101 * 16384 + convolutions + 961, convolutions + 1984 + 16384]


@pytest.mark.parametrize("public_only", [False, True])
def test_the_penalty_and_its_gradients_are_those_of_a_second_backward_pass(public_only, monkeypatch):
    if public_only:
        monkeypatch.setattr(torch.ops, "aten", object())
    torch.manual_seed(0)
    critic, labels, shifts = Critic(2, classes=3), torch.tensor([0, 2, 1]), [2, -1, 0, -2]
    for weight in critic.parameters():
        torch.nn.init.normal_(weight, std=0.15)
    waves = torch.randn(3, SAMPLES, requires_grad=True)
    (slopes,) = torch.autograd.grad(critic(waves, labels, shifts)[0].sum(), waves, create_graph=True)
    penalties = (
        (slopes.norm(dim=1) - 1).square().mean(),
        gradient_penalty(critic, waves, labels, shifts, torch.float32),
    )
    expected, ours = (
        torch.cat(
            [
                each.flatten()
                for each in torch.autograd.grad(penalty, [*critic.parameters()], materialize_grads=True)
            ]
        )
        for penalty in penalties
    )
    torch.testing.assert_close(*penalties, rtol=1e-4, atol=0)
    assert (ours - expected).norm() < 1e-4 * expected.norm()


def test_restoring_undoes_the_preparation_and_short_clips_are_padded():
    samples = np.random.default_rng(0).standard_normal(8000, dtype=np.float32) / 50
    prepared, peak = prepare(samples, 0.6)
    assert len(prepared) == SAMPLES and np.abs(prepared).max() == pytest.approx(1)
    np.testing.assert_allclose(restore(prepared, 0.6, peak)[:8000], samples, atol=1e-6)


def test_chunks_come_from_anywhere_in_a_clip_of_their_class():
    ramp = np.arange(SAMPLES + 2, dtype=np.float32)
    labels = np.tile([0, 1], 30)
    firsts = draw_chunks([[ramp], [ramp + 10, ramp + 20]], labels, np.random.default_rng(0))[:, 0]
    assert (set(firsts[labels == 0]), set(firsts[labels == 1])) == ({0, 1, 2}, {10, 11, 12, 20, 21, 22})
