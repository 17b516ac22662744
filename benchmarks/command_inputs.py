"""Inputs for commands.py, made by seed from RAVDESS: `command_inputs.py small|large|vectors DIR`.

A clip is the first half of one recording and the second half of another, of one actor and emotion, at a new
speed, in one of several rates and formats. Sixteen actors are the real corpus, and eight the candidates.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr
from commands import CLIPS, SEGMENTS_A_CLIP
from tiny import DATA, sized

_SEGMENT_CLASSES, _SPEAKERS = sized((30, 200), (3, 10))
_FORMS = {("wav", 16_000): 0.4, ("wav", 44_100): 0.25, ("flac", 22_050): 0.25, ("mp3", 24_000): 0.1}
_LAYERS, _WIDTH = (1, 2, 3, 4), 1024  # as the default encoder has them


def write_clips(sources, count, folder, rng):
    """Actors and emotions take turns. Returns the manifest's table."""
    folder.mkdir(parents=True)
    cells, rows = [cell for _, cell in sources.groupby(["label", "speaker"])], []
    for number in range(count):
        cell = cells[number % len(cells)]
        paths = rng.choice(cell.path, 2, replace=False)
        first, second = (soundfile.read(DATA / "ravdess" / path, always_2d=True)[0][:, 0] for path in paths)
        samples = np.concatenate([first[: len(first) // 2], second[len(second) // 2 :]])
        suffix, rate = list(_FORMS)[rng.choice(len(_FORMS), p=list(_FORMS.values()))]
        samples = soxr.resample(samples, 16_000 * rng.uniform(0.85, 1.15), rate)
        with (folder / f"{number}.{suffix}").open("wb") as file:
            soundfile.write(file, samples.clip(-1, 1), rate)
        rows.append({"path": f"{number}.{suffix}", **cell.iloc[0][["label", "speaker", "sex"]]})
    table = pd.DataFrame(rows)
    table.to_csv(folder / "metadata.csv", index=False)
    return table


def write_segments(clips, path, rng):
    """Pieces as long as phones, with labels drawn at random: good for timing, and for nothing else."""
    table = clips.loc[clips.index.repeat(SEGMENTS_A_CLIP)]
    start = sized(1, 0) + sized(0.2, 0.1) * (np.arange(len(table)) % SEGMENTS_A_CLIP)
    end, label = start + rng.uniform(0.04, 0.16, len(table)), rng.integers(_SEGMENT_CLASSES, size=len(table))
    table.assign(start=start.round(3), end=end.round(3), label=label).to_csv(path, index=False)


def write_stored(count, path, first_speaker, rng, speakers=_SPEAKERS, classes=8):
    """Gaussian classes and speakers, in the shape of the default encoder's embeddings."""
    from protovox.corpus.corpus import Corpus
    from protovox.corpus.embeddings import Embeddings
    from protovox.corpus.write import write_embeddings

    shape = len(_LAYERS), _WIDTH
    label, speaker = rng.integers(classes, size=count), rng.integers(speakers, size=count)
    values = rng.standard_normal((count, *shape), np.float32)
    values += 0.03 * np.random.default_rng(0).standard_normal((classes, *shape), np.float32)[label]
    values += 0.5 * rng.standard_normal((speakers, *shape), np.float32)[speaker]
    table = pd.DataFrame({"path": range(count), "label": label, "speaker": speaker + first_speaker})
    embedding = Embeddings(values, _LAYERS, _LAYERS[1:], _LAYERS[:1])
    write_embeddings(Corpus(path.stem, table.astype(str), None), embedding, path)


if __name__ == "__main__":
    size, folder, rng = sys.argv[1], Path(sys.argv[2]), np.random.default_rng(9)
    real, candidates = CLIPS[size]
    folder.mkdir(parents=True, exist_ok=True)
    if size == "vectors":
        write_stored(real, folder / "real.parquet", 0, rng)
        write_stored(candidates, folder / "new.parquet", 1000, rng)
    else:
        sources = pd.read_csv(DATA / "ravdess" / "metadata.csv", dtype=str)
        clips = write_clips(sources[sources.speaker <= "16"], real, folder / "real", rng)
        write_clips(sources[sources.speaker > "16"], candidates, folder / "new", rng)
        write_segments(clips, folder / "real" / "segments.csv", rng)
