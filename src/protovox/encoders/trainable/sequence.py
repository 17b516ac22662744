"""What the trainable encoders share that read a clip frame by frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from protovox.audio.clip import Waveform
from protovox.encoders.pooling import at_level, prepare
from protovox.encoders.trainable.base import TrainableEncoder

_BATCH_WINDOWS = 8  # a batch for `embed` is as long as so many whole windows


@dataclass(frozen=True)
class Sequences:
    """Several clips' rows lie end to end here. There is no padding, so none can affect a result."""

    rows: Tensor  # (all rows, ...)
    lengths: list[int]

    @property
    def owners(self) -> Tensor:
        """Return the clip of each row."""
        return torch.from_numpy(np.repeat(np.arange(len(self.lengths)), self.lengths)).to(self.rows.device)

    def means(self) -> Tensor:
        """Average each clip's rows. Shapes: (all rows, width) -> (clips, width)."""
        sums = self.rows.new_zeros(len(self.lengths), self.rows.shape[1]).index_add(0, self.owners, self.rows)
        return sums / self.rows.new_tensor(self.lengths).unsqueeze(1)

    def around(self, offsets: range, stride: int = 1) -> "Sequences":
        """Take the rows at these offsets from every `stride`-th one. A clip's last row repeats past its end.

        Shapes: (all rows, ...) -> (all rows / stride, offsets, ...).
        """
        lengths = np.array(self.lengths)
        counts = -(-lengths // stride)
        places = (np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)) * stride
        places = (places[:, None] + offsets).clip(0, np.repeat(lengths - 1, counts)[:, None])
        index = torch.from_numpy(places + np.repeat(lengths.cumsum() - lengths, counts)[:, None])
        rows = self.rows.index_select(0, index.flatten().to(self.rows.device))
        return Sequences(rows.unflatten(0, index.shape), counts.tolist())


class SequenceEncoder(TrainableEncoder):
    """This takes clips of any length. A long one is a random window in training, and else the mean of all."""

    window: int  # the most rows of `features` that it reads at once
    steps, shots, queries = 200, 3, 3
    learning_rate, halve_every, clip_norm = 3e-3, 70, 5.0
    autocast = False  # bf16 kernels are compiled for each shape, and no two batches have the same
    stops_early = True

    def rows(self, samples: Waveform) -> Tensor:
        """Compute features, evenly spaced in time, of audio that is at a fixed level."""
        raise NotImplementedError

    def features(self, samples: Waveform) -> Tensor:
        """Compute the rows of the trimmed and levelled clip."""
        return self.rows(prepare(samples))

    def features_within(self, recording: Waveform, spans: Sequence[tuple[float, float]]) -> list[Tensor]:
        """Cut segments' features from their recording's, so they keep their loudness. Spans are shares."""
        rows = self.rows(at_level(recording))
        bounds = (np.array(spans) * (len(rows) - 1)).round().clip(0, len(rows) - 1).astype(int)
        return [rows[first : last + 1].clone() for first, last in bounds.tolist()]

    def collate(self, features: Sequence[Tensor]) -> Sequences:
        """Lay the clips end to end, each cropped at random to one window."""
        windows = [each if len(each) <= self.window else self._crop(each) for each in features]
        return Sequences(torch.cat(windows).to(next(self.parameters()).device), list(map(len, windows)))

    @torch.no_grad()
    def embed(self, features: Sequence[Tensor]) -> Tensor:
        """Embed each clip as the mean of its windows' embeddings."""
        self.eval()
        parts = [each.tensor_split(-(-len(each) // self.window)) for each in features]
        batches = self._batches([window for windows in parts for window in windows])
        embeddings = torch.cat([self(self.collate(batch)).float().cpu() for batch in batches])
        return Sequences(embeddings, list(map(len, parts))).means()

    def _crop(self, features: Tensor) -> Tensor:
        return features.narrow(0, int(torch.randint(len(features) - self.window + 1, ())), self.window)

    def _batches(self, windows: list[Tensor]) -> Iterator[list[Tensor]]:
        numbers = np.cumsum(list(map(len, windows))) // (_BATCH_WINDOWS * self.window)
        for batch in np.split(np.arange(len(windows)), np.flatnonzero(np.diff(numbers)) + 1):
            yield [windows[each] for each in batch]
