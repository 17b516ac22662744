import numpy as np
import pytest
import scipy.fft
import torch

from protovox.encoders.load import trainable
from protovox.encoders.trainable.gru import Gru, mfcc
from protovox.encoders.trainable.sequence import Sequences
from protovox.fewshot.cpc import CpcTrainer, in_other_voices

CPU = torch.device("cpu")


def noise(seed, frames=40):
    return np.random.default_rng(seed).normal(0, 0.05, 160 * frames).astype(np.float32)


@pytest.mark.parametrize("name", ["gru", "ligru", "quaternion"])
def test_no_prediction_depends_on_a_sample_of_its_target(name):
    design = trainable(name)
    windows = [design().rows(noise(seed, 20)) for seed in range(4)]
    trainer = CpcTrainer(design, windows, np.zeros(4, int), 2, 0, CPU)
    trainer.run()  # training must not open a way between the directions
    samples = noise(9)
    sources = torch.arange(0, 40.5, 0.8).round().long()  # slowed down, which brings the target closer

    def predict(audio):
        clips = Sequences(trainer.encoder.rows(audio)[sources], [len(sources)])
        return trainer.cpc.predictions(clips, sources)[:2]

    predicted, starts = predict(samples)
    for state, target in [(3, 0), (6, 0), (7, 1), (9, 4), (12, 4), (12, 5)]:
        first = int(starts[state, target])
        changed = samples.copy()
        changed[max(0, 160 * first - 200) : 160 * (first + 2) + 200] *= -9  # three frames of 25 ms
        anew = predict(changed)[0]
        assert torch.equal(anew[state, target], predicted[state, target])
        assert not torch.equal(anew, predicted)


def test_an_alteration_moves_a_formant_by_a_few_bands_either_way(monkeypatch):
    monkeypatch.setattr("protovox.fewshot.cpc._COLOUR", 0)
    spectrum = np.exp(-(((np.arange(40) - 20) / 4) ** 2))
    window = torch.tensor(scipy.fft.dct(spectrum, norm="ortho")[:13]).float().expand(20, 3, 13)
    clips, _ = in_other_voices([window] * 50, np.random.default_rng(0))
    spectra = scipy.fft.idct(clips.rows[:, 0].numpy(), n=40, norm="ortho")
    assert set(spectra.argmax(1)) >= {18, 20, 22}
    assert abs(spectra.argmax(1) - 20).max() <= 3
    assert spectra.max(1) == pytest.approx(1, abs=0.06)


def test_white_noise_cannot_be_predicted_but_a_glide_can():
    def loss(sound):
        windows = [torch.from_numpy(mfcc(sound(seed), 2)) for seed in range(300)]
        trainer = CpcTrainer(Gru, windows, np.zeros(300, int), 12, 0, CPU)
        trainer.run()
        return trainer.losses[-1]

    def glide(seed):
        hz = np.random.default_rng(seed).uniform(200, 3000) * np.linspace(1, 1.5, 3200)
        return np.sin(2 * np.pi * hz.cumsum() / 16000).astype(np.float32) / 10 + noise(seed, 20) / 10

    assert loss(glide) + 0.5 < CpcTrainer.chance < loss(lambda seed: noise(seed, 20)) + 0.1
