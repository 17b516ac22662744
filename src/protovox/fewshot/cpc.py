"""Contrastive predictive coding (van den Oord et al. 2018) for the recurrent encoders."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import torch
from torch import Tensor, nn
from torch.nn import functional

from protovox.encoders.trainable.gru import BANDS, CEPSTRA, Gru, mfcc_reach
from protovox.encoders.trainable.sequence import Sequences
from protovox.fewshot.training import Schedule, TrainingLoop, seeded
from protovox.stats.scores import Codes

GROUPS, WINDOWS = 4, 12  # a batch has so many groups, each of so many windows in one voice
_SPAN, _AHEAD = 3, 4  # frames in a target, and the targets in a row that each state predicts
_NEGATIVES, _TEMPERATURE = 128, 0.1
_HIDDEN, _LATENT = 128, 32  # units of the targets' encoder
_TEMPO, _WARP_BANDS, _COLOUR = 0.3, 2.5, 0.75  # the most in log and in bands; cepstral standard deviations
_LEARNING_RATE = 4 / 3  # times the encoder's own
_WHITENED_BY, _RIDGE, _VARIANCE = 1024, 0.1, 16.0  # windows; of the mean variance; of the embeddings


def in_other_voices(windows: Sequence[Tensor], random: np.random.Generator) -> tuple[Sequences, Tensor]:
    """Alter each window's MFCC as another speaker and microphone might: in tempo, formants and colour.

    Also return the frame of the original that each new frame is made from, with all windows end to end.
    """
    lengths, count = np.array(list(map(len, windows))), len(windows)
    tempos = np.exp(random.uniform(-_TEMPO, _TEMPO, count))
    starts = zip(lengths.cumsum() - lengths, lengths, tempos, strict=True)
    places = [first + np.arange(0, length - 0.5, tempo).round() for first, length, tempo in starts]
    sources, rows = torch.from_numpy(np.concatenate(places)).long(), torch.cat(list(windows))
    bands = np.arange(BANDS)
    moved = bands + random.uniform(-_WARP_BANDS, _WARP_BANDS, (count, 1)) * np.sin(np.pi * bands / bands[-1])
    cosines = np.cos(np.pi * np.arange(CEPSTRA)[:, None] * (moved[:, None] + 0.5) / BANDS)
    warps = scipy.fft.dct(cosines, norm="ortho")[..., :CEPSTRA] * (2 / BANDS) ** 0.5
    warps[:, 0] /= 2**0.5
    colours = _COLOUR * random.standard_normal((count, CEPSTRA)) * rows[:, 0].numpy().std(0)
    clips = Sequences(rows[sources], list(map(len, places)))
    slopes = tempos[:, None, None] ** np.arange(rows.shape[1])[:, None]
    warp, slope, colour = (torch.from_numpy(each).float()[clips.owners] for each in (warps, slopes, colours))
    altered = torch.bmm(clips.rows, warp) * slope
    altered[:, 0] += colour
    return Sequences(altered, clips.lengths), sources


class Cpc(nn.Module):
    """The encoder's forward states predict later frames, and its backward states predict earlier ones.

    An upper layer normally reads both directions of the one below, and so the whole clip. The weights that
    cross between directions are therefore held at zero here. Fine-tuning is free to use them.
    """

    def __init__(self, encoder: Gru) -> None:
        super().__init__()
        self.encoder, inputs = encoder, _SPAN * CEPSTRA
        self.targets = nn.Sequential(
            nn.BatchNorm1d(inputs, affine=False),
            nn.Linear(inputs, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _LATENT),
        )
        self.heads = nn.ModuleList(nn.Linear(encoder.options["units"], _AHEAD * _LATENT) for _ in "><")
        for name, weight in encoder.layers[1:].named_parameters():
            if name.endswith("input_weight"):
                weight.data = self._uncrossed(weight.data)
                weight.register_hook(self._uncrossed)

    def _uncrossed(self, weight: Tensor) -> Tensor:
        weight = weight.clone()
        onwards, backwards = weight if self.encoder.parts == 1 else weight.movedim(0, -1)
        onwards[len(onwards) // 2 :] = backwards[: len(backwards) // 2] = 0
        return weight

    def predictions(self, clips: Sequences, sources: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the states' predictions, the original frame at which each target starts, and their clips.

        No target shares a sample of audio with a frame that its state has read.
        Shapes: (states, 2 * _AHEAD, _LATENT), (states, 2 * _AHEAD), (states,).
        """
        encoder, states = self.encoder, self.encoder.states(clips)
        directions = states.rows.unflatten(1, (encoder.parts, 2, -1)).unbind(2)
        predicted = [head(own.flatten(1)) for head, own in zip(self.heads, directions, strict=True)]
        read = Sequences(sources, clips.lengths).around(range(encoder.stride), encoder.stride).rows
        gaps = mfcc_reach(encoder.derivatives) + _SPAN * torch.arange(_AHEAD, device=read.device)
        starts = torch.cat([read[:, -1:] + gaps, read[:, :1] - gaps - (_SPAN - 1)], 1)
        return torch.cat(predicted, 1).unflatten(1, (-1, _LATENT)), starts, states.owners

    def forward(self, windows: Sequence[Tensor], random: np.random.Generator) -> Tensor:
        """Return the InfoNCE loss of telling each target from others in its group of `WINDOWS` windows.

        The encoder reads altered windows, and the targets are unaltered MFCC less their window's mean.
        """
        device = self.encoder.output.weight.device
        altered, sources = in_other_voices(windows, random)
        predicted, starts, owners = self.predictions(
            Sequences(altered.rows.to(device), altered.lengths), sources.to(device)
        )
        centred = [each[:, 0] - each[:, 0].mean(0) for each in windows]
        plain = Sequences(torch.cat(centred).to(device), list(map(len, windows)))
        targets = functional.normalize(self.targets(plain.around(range(_SPAN)).rows.flatten(1)), dim=1)
        bounds = np.cumsum([0, *plain.lengths])
        first, end = (torch.from_numpy(each).to(device)[owners, None] for each in (bounds[:-1], bounds[1:]))
        states, ahead = ((starts >= first) & (starts < end)).nonzero(as_tuple=True)
        predicted = predicted.flatten(0, 1).index_select(0, states * 2 * _AHEAD + ahead)
        predicted = functional.normalize(predicted, dim=1) / _TEMPERATURE
        right = (predicted * targets.index_select(0, starts[states, ahead])).sum(1, keepdim=True)
        sizes, wrong = torch.bincount(owners[states] // WINDOWS).tolist(), []
        for group, own in enumerate(predicted.split(sizes)):
            drawn = random.integers(bounds[group * WINDOWS], bounds[(group + 1) * WINDOWS], _NEGATIVES)
            wrong.append(own @ targets.index_select(0, torch.from_numpy(drawn).to(device)).T)
        return -torch.cat([right, torch.cat(wrong)], 1).log_softmax(1)[:, 0].mean()


class CpcTrainer(TrainingLoop):
    """Pre-trains a fresh encoder on windows of features.

    A target's negatives are in its own voice where that is known, so that the voice cannot give it away.
    """

    chance = float(np.log(1 + _NEGATIVES))  # the loss of guessing

    def __init__(
        self,
        design: type[Gru],
        windows: Sequence[Tensor],
        voices: Codes,
        steps: int,
        seed: int,
        device: torch.device,
    ) -> None:
        with seeded(seed):
            self.encoder = design()
            self.cpc = Cpc(self.encoder).to(device)
        self.windows = windows
        self.voices = np.where(np.bincount(voices)[voices] < WINDOWS, -1, voices)  # rare ones are pooled
        rate = _LEARNING_RATE * design.learning_rate
        schedule = Schedule(steps=steps, learning_rate=rate, halve_every=-(-steps // 3), clip_norm=5.0)
        super().__init__(self.cpc, schedule, seed)

    def loss(self, random: np.random.Generator, device: torch.device) -> Tensor:
        """Draw `GROUPS` groups of windows, and return their loss."""
        peers = [np.flatnonzero(self.voices == voice) for voice in random.choice(self.voices, GROUPS)]
        rows = [row for own in peers for row in random.choice(own, WINDOWS, replace=len(own) < WINDOWS)]
        return self.cpc([self.windows[row] for row in rows], random)

    @torch.no_grad()
    def finished(self) -> Gru:
        """Return the encoder with an output layer, which the loss does not train.

        It takes the principal components of the mean state, after whitening the changes that another voice
        makes to it (within-class covariance normalisation, with each window as a class).
        """
        encoder, random = self.encoder.eval(), np.random.default_rng(self.seed)
        device, means = encoder.output.weight.device, []
        for rows in random.choice(len(self.windows), (_WHITENED_BY // 64, 64)):
            clips = in_other_voices([self.windows[row] for row in np.repeat(rows, 2)], random)[0]
            means.append(encoder.states(Sequences(clips.rows.to(device), clips.lengths)).means())
        states = torch.cat(means).cpu().double()
        variances, axes = torch.linalg.eigh(torch.cov((states[::2] - states[1::2]).T))
        whitening = axes / (variances + _RIDGE * variances.mean()).sqrt()
        variances, axes = torch.linalg.eigh(torch.cov((states @ whitening).T))
        weight = whitening @ axes[:, -encoder.width :] * (_VARIANCE / variances.sum()).sqrt()
        encoder.output.weight.copy_(weight.T.float())
        encoder.output.bias.copy_((-states.mean(0) @ weight).float())
        return encoder
