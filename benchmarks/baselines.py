"""What a user would run without Protovox, for commands.py: `baselines.py FUNCTION ARGUMENTS`.

A function returns what it did, and then its seconds if those are not the whole process's. It imports only
what it uses, because start-up is timed.
"""

import csv
import hashlib
import sys
from pathlib import Path

import numpy as np
from tiny import DATA, sized


def rows_of(manifest):
    with Path(manifest).open() as file:
        return [row | {"path": Path(manifest).parent / row["path"]} for row in csv.DictReader(file)]


def load(path):
    import soundfile
    from scipy.signal import resample_poly

    samples, rate = soundfile.read(path, dtype="float32")
    return resample_poly(samples, 16_000, rate)


def stored(path):
    import pyarrow.parquet as pq

    table = pq.read_table(path)
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    return vectors, *(table[name].to_numpy().astype(int) for name in ("label", "speaker"))


def read(manifest):
    for path in dict.fromkeys(row["path"] for row in rows_of(manifest)):
        samples = load(path)
        hashlib.sha256(samples.tobytes()), abs(samples).max()
    return "only reading and hashing, with soundfile and scipy"


def split(corpus):
    from sklearn.model_selection import StratifiedGroupKFold

    if corpus.endswith(".parquet"):
        vectors, labels, speakers = stored(corpus)
        len({hashlib.sha256(vector).digest() for vector in vectors})
    else:
        read(f"{corpus}/metadata.csv")
        labels, speakers = zip(
            *((row["label"], row["speaker"]) for row in rows_of(f"{corpus}/metadata.csv")), strict=True
        )
    list(StratifiedGroupKFold(5).split(labels, labels, speakers))
    return "scikit-learn's folds, and hashes for exact copies"


def fit(path):
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    vectors, labels, speakers = stored(path)
    model = make_pipeline(StandardScaler(), RidgeClassifier())
    cross_val_predict(model, vectors, labels, groups=speakers, cv=GroupKFold(5))
    model.fit(vectors, labels)
    return "scikit-learn's ridge classifier in five folds, untuned"


def predict(path):
    from sklearn.linear_model import LogisticRegression

    vectors, labels, _ = stored(path)
    model = LogisticRegression().fit(vectors[:64], labels[:64])  # in place of loading one
    np.savetxt("theirs.csv", model.predict_proba(vectors), delimiter=",")
    return "a linear model of scikit-learn's"


def stock_embeddings(paths):
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-base").encoder.float()
    features = WhisperFeatureExtractor()(list(map(load, paths)), sampling_rate=16_000, return_tensors="pt")
    with torch.inference_mode():
        return encoder(features.input_features).last_hidden_state.mean(1)


def one_clip(path):
    stock_embeddings([path])
    return "one stock Whisper embedding"


def verify(*paths):
    first, second = stock_embeddings(paths)
    first @ second / (first.norm() * second.norm())
    return "the cosine of two stock Whisper embeddings"


def episodes(path, shots, count):
    """Prototypes under the same Mahalanobis distance, with the queries from other speakers."""
    import torch

    vectors, labels, speakers = stored(path)
    vectors, random = torch.tensor(vectors), np.random.default_rng(0)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    for _ in range(int(count)):
        asked = random.permutation(speakers.max() + 1)[speakers] < speakers.max() / 5
        support = vectors[np.stack([random.choice(own[~asked[own]], int(shots), False) for own in members])]
        query = vectors[
            np.concatenate([random.choice(own[asked[own]], sized(5, 1), False) for own in members])
        ]
        centre, residuals = support.mean((0, 1)), (support - support.mean(1, keepdim=True)).flatten(0, 1)
        means, ridge = support.mean(1) - centre, len(residuals) * (support - centre).square().mean()
        system = residuals @ residuals.T + ridge * torch.eye(len(residuals))
        directions = means - torch.linalg.solve(system, residuals @ means.T).T @ residuals
        (2 * (query - centre) @ directions.T - (means * directions).sum(1)).argmax(1)
    return "a torch loop, an episode at a time"


def augment(corpus):
    import soundfile
    import soxr
    from audiomentations import AddGaussianSNR, Compose, PitchShift, Shift

    chain = Compose([Shift(p=1), AddGaussianSNR(p=1), PitchShift(-2, 2, p=1)])
    for number, row in enumerate(rows_of(f"{corpus}/metadata.csv")):
        samples = soxr.resample(*soundfile.read(row["path"], dtype="float32"), 16_000)
        with Path(f"{number}.wav").open("wb") as file:
            soundfile.write(file, chain(samples, 16_000), 16_000)
    return "audiomentations"


def plain_wavegan():
    import torch
    from wavegan_speed import PRESETS, Plain

    return Plain(PRESETS["cpu"], torch.device("cpu"))


def train_wavegan(corpus, steps):
    read(f"{corpus}/metadata.csv")
    networks = plain_wavegan()
    for _ in range(int(steps)):
        networks.step()
    return "reading, and stock layers in fp32"


def generate(count):
    import soundfile
    import torch

    generator = plain_wavegan().generator.requires_grad_(False)
    for start in range(0, int(count), 16):
        for number, clip in enumerate(generator(torch.rand(16, generator[0].in_features) * 2 - 1), start):
            with Path(f"{number}.wav").open("wb") as file:
                soundfile.write(file, clip[0].numpy(), 16_000)
    return "stock layers"


def baird(corpus, steps):
    from cnn_speed import SmallPlain, train
    from wavegan_speed import seconds

    episode = np.median(train(corpus, SmallPlain, sized(SmallPlain.shots, 1), sized(4, 2))[0][1:])
    scaled = int(steps) * (6 * episode + seconds(plain_wavegan(), sized(2, 1)))  # six CNNs and a WaveGAN
    return f"only its training steps on stock layers, scaled\n{scaled}"


def stock():
    from timing import stock_seconds_a_clip

    return stock_seconds_a_clip(sorted((DATA / "ravdess").rglob("*.flac"))[: sized(7, 1)])


def ceiling():
    import torch
    from timing import matrix_ceiling

    from protovox.encoders.hardware import frozen_dtype

    dtypes = dict.fromkeys([torch.float32, frozen_dtype(torch.device("cpu"))])
    rates = (
        f"{matrix_ceiling(dtype) / 1e9:.0f} GFLOP/s in {str(dtype).removeprefix('torch.')}"
        for dtype in dtypes
    )
    return f"Matrix products on {torch.get_num_threads()} threads: {', '.join(rates)}."


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
