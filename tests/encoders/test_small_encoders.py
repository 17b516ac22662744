import numpy as np
import pytest
import torch
from torch.nn.utils import rnn

from protovox.encoders.trainable.gru import Gru, GruLayer, PaperGru, mfcc
from protovox.encoders.trainable.ligru import Ligru, LigruLayer
from protovox.encoders.trainable.quaternion import (
    QuaternionGru,
    QuaternionLayer,
    hamilton_matrix,
    polar_weights,
)
from protovox.encoders.trainable.recurrence import Packing
from protovox.encoders.trainable.sincnet import SincFilters, SincNet

DESIGNS = [Gru, Ligru, QuaternionGru, SincNet]
LENGTHS = [3, 7, 1, 7, 4]


@pytest.fixture(autouse=True)
def seed():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def noise(*lengths):
    return [np.random.default_rng(n).standard_normal(n, dtype=np.float32) for n in lengths]


def through(layer, clips):
    packing = Packing.of(list(map(len, clips)), torch.device("cpu"))
    return layer(torch.cat(clips)[packing.order], packing)[packing.order.argsort()]


def assert_same_with_gradients(ours, theirs, leaves):
    torch.testing.assert_close(ours, theirs)
    weights = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves, weights) for each in (ours, theirs)))


def count(module):
    return sum(each.numel() for each in module.parameters())


def test_a_gru_layer_and_its_gradients_equal_torchs():
    layer, clips = GruLayer(5, 4), [torch.randn(n, 5, requires_grad=True) for n in LENGTHS]
    layer.input_bias.data.normal_(), layer.state_bias.data.normal_()
    weights = {}
    for way, suffix in enumerate(["l0", "l0_reverse"]):
        weights |= {
            f"weight_ih_{suffix}": layer.input_weight[way].T,
            f"weight_hh_{suffix}": layer.state_weight[way].T,
            f"bias_ih_{suffix}": layer.input_bias[way, 0],
            f"bias_hh_{suffix}": torch.cat([torch.zeros(8), layer.state_bias[way, 0]]),
        }
    peer = torch.nn.GRU(5, 4, bidirectional=True)
    packed = torch.func.functional_call(peer, weights, (rnn.pack_sequence(clips, enforce_sorted=False),))[0]
    theirs = torch.cat(rnn.unpack_sequence(packed))
    assert_same_with_gradients(through(layer, clips), theirs, [*clips, *layer.parameters()])


def test_the_ligru_step_and_its_gradients_follow_the_formula():
    layer, clips = LigruLayer(5, 4).eval(), [torch.randn(n, 5, requires_grad=True) for n in LENGTHS]
    for norm in layer.norms:
        norm.running_mean.normal_()

    def run(clip, way):
        state, states = torch.zeros(4), []
        own_z, own_h = layer.state_weight[way].chunk(2, 1)
        torch.testing.assert_close(own_h.T @ own_h, torch.eye(4))
        for projected in layer.norms[way](clip @ layer.input_weight[way]):
            z = torch.sigmoid(projected[:4] + state @ own_z)
            state = z * state + (1 - z) * torch.relu(projected[4:] + state @ own_h)
            states.append(state)
        return torch.stack(states)

    theirs = torch.cat([torch.cat([run(clip, 0), run(clip.flip(0), 1).flip(0)], 1) for clip in clips])
    assert_same_with_gradients(through(layer, clips), theirs, [*clips, *layer.parameters()])


def test_a_ligru_drops_the_same_units_at_all_of_a_clips_steps():
    layer = LigruLayer(5, 32)
    for norm in layer.norms:
        norm.bias.data[32:] = 50  # no ReLU gives zero
    layer.state_weight.data.zero_()
    first, second = (through(layer, [torch.randn(9, 5), torch.randn(9, 5)]) == 0).split(9)
    assert first.any() and (first == first[0]).all() and (second == second[0]).all()
    assert (first != second).any()


def test_a_quaternion_layer_sums_hamilton_products():
    def product(weight, x):
        return (
            torch.tensor(x).float() @ hamilton_matrix(torch.tensor(weight).float().view(4, 1, 1, 1))
        ).tolist()

    assert product([1, 2, 3, 4], [5, 6, 7, 8]) == [-60, 12, 30, 24]
    assert product([0, 1, 0, 0], [0, 0, 1, 0]) == [0, 0, 0, 1]  # ij = k, and ji = -k
    assert product([0, 0, 1, 0], [0, 1, 0, 0]) == [0, 0, 0, -1]
    weight, x = torch.randn(4, 5, 3, 2), torch.randn(4, 5)
    summed = sum(torch.tensor(product(weight[:, n, 2, 1].tolist(), x[:, n].tolist())) for n in range(5))
    torch.testing.assert_close((x.flatten() @ hamilton_matrix(weight)).view(3, 4, 2)[2, :, 1], summed)


def test_polar_weights_have_the_mean_square_of_four_normal_parts():
    squares = polar_weights((20_000,), 0.1).square()
    assert squares.sum(0).mean() == pytest.approx(0.04, rel=0.03)
    assert squares[0].mean() == pytest.approx(0.02, rel=0.03)


def test_sinc_filters_pass_their_band_and_stop_the_rest():
    from scipy.signal import firwin

    bank = SincFilters()
    bank.low.data[0], bank.band.data[0] = 9.5, 9.5
    filters, (low, high) = bank().detach().numpy(), (each.detach().numpy() for each in bank.edges_hz())
    assert filters.shape == (2, 80, 251) and (low[0], high[0]) == (1000, 2000)
    gain = np.abs(np.fft.rfft(filters[:, 0], 16_000))  # at each hertz
    np.testing.assert_allclose(gain[:, 1120:1880], 1, atol=0.01)
    np.testing.assert_allclose(gain[:, [1000, 2000]], 0.5, atol=0.01)
    assert max(gain[:, :880].max(), gain[:, 2120:].max()) < 10 ** (-50 / 20)
    for n in (1, 40, 78):
        peer = firwin(251, [low[n], high[n]], pass_zero=False, scale=False, fs=16_000)
        np.testing.assert_allclose(filters[0, n], peer, atol=1e-6)


def test_sinc_filters_start_mel_spaced_and_keep_50_hz():
    bank = SincFilters()
    steps = np.diff(2595 * np.log10(1 + (bank.edges_hz()[0].detach().numpy() - 50) / 700))
    np.testing.assert_allclose(steps, steps[0], rtol=1e-3)
    bank.low.data[:3], bank.band.data[:3] = torch.tensor([0, -1, 900]), 0
    assert [edge[:3].tolist() for edge in bank.edges_hz()] == [[50, 150, 7950], [100, 200, 8000]]


def test_parameter_counts():
    # Table 5, "about 5 million". Torch's GRU has a second, redundant bias on two of its gates.
    table_5 = count(torch.nn.GRU(39, 256, 5, bidirectional=True)) - 5 * 2 * 2 * 256 + 2 * 512 + 513 * 128
    assert count(PaperGru()) == table_5 == 5_248_640
    assert [count(design()) for design in DESIGNS] == [161_024, 113_280, 57_344, 50_608]
    assert count(SincFilters()) == 2 * 80
    real, quaternion = GruLayer(32, 16), QuaternionLayer(32, 16)
    assert real.input_weight.numel() == 4 * quaternion.input_weight.numel()
    assert real.state_weight.numel() == 4 * quaternion.state_weight.numel()


def test_mfcc_come_every_10_ms_and_their_derivative_is_a_slope():
    tone = np.tile(noise(160)[0], 100) * np.exp(np.arange(16_000, dtype=np.float32) / 8000)
    frames = mfcc(tone, 2)
    assert frames.shape == (101, 3, 13)
    # Each of 40 log powers rises by 2 * 160 / 8000 a frame, which moves only the first coefficient.
    np.testing.assert_allclose(frames[50, 1], np.eye(13)[0] * 0.04 * 40**0.5, atol=1e-3)
    np.testing.assert_allclose(frames[50, 2], 0, atol=1e-3)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_vector_depends_neither_on_other_clips_nor_on_level(design):
    encoder, clips = design(), noise(1, 90, 401, 3000, 16_000, 170_000)
    features = list(map(encoder.features, clips))
    encoder(encoder.collate(features)).square().sum().backward()
    assert all(each.grad.isfinite().all() and each.grad.any() for each in encoder.parameters())
    alone = torch.cat([encoder.embed([encoder.features(clip / 16)]) for clip in clips])
    torch.testing.assert_close(encoder.embed(features), alone, atol=1e-4, rtol=1e-4)
    ending = np.concatenate([clips[-1][:-8000], np.sin(np.arange(8000, dtype=np.float32))])
    assert not torch.allclose(encoder.embed([encoder.features(ending)]), alone[-1], atol=1e-3)
