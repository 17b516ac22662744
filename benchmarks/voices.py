"""Speaker similarity and the check for wrong voices, as `evaluate` measures them.

    python benchmarks/voices.py PATH/TO/data [--piper FOLDER] [--speaker-encoder MODEL]

FOLDER holds a corpus for each Piper voice that read the sentences of `excerpts`, named as the voice is.
The settings were chosen on other clips than those reported here, except in the rows marked with *.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from tiny import sized

from protovox.corpus.load import load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.embedder import Embedder
from protovox.evaluation.voices.real_voices import RealVoices
from protovox.fewshot.verification import Threshold

TINY_RUNS = ["{data}"]
parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("--piper", type=Path)
parser.add_argument("--speaker-encoder")
options = parser.parse_args()
embedder = Embedder([], "openai/whisper-base", "cpu")
rng = np.random.default_rng(0)


class Clips:
    """A corpus with its embeddings."""

    def __init__(self, corpus, embeddings):
        self.corpus, self.embeddings, self.speakers = corpus, embeddings, corpus.column("speaker")

    def __getitem__(self, mask):
        rows = np.flatnonzero(mask)
        return Clips(self.corpus.take(rows), self.embeddings.take(rows))

    def voices(self):
        groups = np.arange(len(self.corpus))
        return RealVoices(
            self.corpus,
            self.embeddings,
            self.speakers,
            groups,
            options.speaker_encoder,
            "cpu",
            embedder.of_audio,
        )

    def scores(self, voices, names=None):
        intended = (
            self.speakers if names is None else np.broadcast_to(np.array(names, object), len(self.corpus))
        )
        return voices.score(self.corpus, self.embeddings, intended)


@cache
def read(folder, query="path != ''"):
    corpus = load_corpus(options.data / folder / "metadata.csv", labelled=False)
    (corpus,) = screen([corpus.take(corpus.table.query(query).index.to_numpy())], spectra=True)
    return Clips(corpus, embedder(corpus))


def show(name, *scores):
    similarity, wrong = (
        np.concatenate([getattr(each, key) for each in scores]) for key in ("similarity", "wrong")
    )
    undecided = sum(bool(each.undecided) for each in scores)
    real = np.mean([each.real_similarity.mean() for each in scores])
    print(
        f"  {name:52} {wrong.mean():6.1%} of {len(wrong):4}   {np.nanmean(similarity):5.2f}, real {real:.2f}"
        + (f"; undecided in {undecided} of {len(scores)}" if undecided else "")
    )


def strangers_and_swaps(name, clips, count, splits):
    """Real corpora of `count` speakers, against their held-out clips and those of others of the same sex."""
    speakers, labels = clips.speakers, clips.corpus.labels
    sex = dict(zip(speakers, clips.corpus.column("sex"), strict=True))
    found: dict[str, list] = {}
    for split in range(splits):
        chosen = rng.choice(sorted(sex), count, replace=False)
        known, held = np.isin(speakers, chosen), np.zeros(len(speakers), bool)
        for speaker in chosen:
            held[rng.permutation(np.flatnonzero(speakers == speaker))[::4]] = True
        voices = clips[known & ~held].voices()
        sets = {"held-out clips": clips[held].scores(voices)}
        unused = list(rng.permutation(sorted(set(sex) - set(chosen))))
        stands_for = {}
        for speaker in chosen:
            if alike := [other for other in unused if sex[other] == sex[speaker]]:
                stands_for[alike[0]] = speaker
                unused.remove(alike[0])
        if stands_for:
            others = clips[np.isin(speakers, list(stands_for))]
            sets["strangers"] = others.scores(voices, [stands_for[each] for each in others.speakers])
        if count > 1:
            swapped = dict(zip(chosen, np.roll(chosen, 1), strict=True))
            sets["swapped speakers"] = clips[held].scores(voices, [swapped[each] for each in speakers[held]])
        if len(classes := clips.corpus.classes) > 1:
            unseen = labels == classes[split % len(classes)]
            if (held & unseen).any():
                sets["held-out clips of one class"] = clips[held & unseen].scores(voices)
            sets["a class that the real corpus lacks"] = clips[known & unseen].scores(
                clips[known & ~unseen].voices()
            )
        for kind, scores in sets.items():
            found.setdefault(kind, []).append(scores)
    for kind, each in found.items():
        show(f"{name}, {count}: {kind}", *each)
    same, other = (
        np.concatenate([each.similarity for each in found[kind]]) for kind in ("held-out clips", "strangers")
    )
    seconds = np.repeat([0, 1], [len(same), len(other)])
    error = Threshold.fit(np.concatenate([same, other]), np.zeros_like(seconds), seconds).error.value
    print(f"  {name}, {count}: equal error rate against strangers {error:.3f}")


def references(name, clips):
    """Half of the speakers' clips against one held-out recording each, with no speaker named."""
    names = rng.permutation(np.unique(clips.speakers))
    known, held = np.isin(clips.speakers, names[::2]), rng.random(len(clips.speakers)) < 0.4
    voices = clips[known & ~held].voices()
    for kind, rows in {"a real speaker": known & held, "an unknown speaker": ~known}.items():
        part = clips[rows]
        table = part.corpus.table
        own = table.groupby("speaker")["path"].transform(lambda paths: np.roll(paths, 1))
        first = table.groupby("speaker")["path"].first()
        others = table["speaker"].map(dict(zip(first.index, np.roll(first, 1), strict=True)))
        for whose, paths in {"own": own, "another's": others}.items():
            cloned = Clips(replace(part.corpus, table=table.assign(reference=paths)), part.embeddings)
            show(f"{name}: {kind}, {whose} reference", cloned[table["path"] != own].scores(voices, ""))


def listeners():
    """Each clip against its reference. The real corpus is the real clips, which are scored when held out."""
    clips = read("yourtts", "system != 'reference'")
    is_real, ratings = (
        clips.corpus.column("system") == "real",
        clips.corpus.column("similarity_mos").astype(float),
    )
    scores = clips[~is_real].scores(clips[is_real].voices())
    similarity = np.concatenate([scores.similarity, scores.real_similarity])
    rated = np.concatenate([ratings[~is_real], ratings[is_real][scores.real_rows]])
    together, cloned = spearmanr(similarity, rated)[0], spearmanr(scores.similarity, ratings[~is_real])[0]
    show("YourTTS*: clones", scores)
    print(
        f"Rank correlation with listeners: {together:.3f} on {len(rated)} clips, {cloned:.3f} on the clones"
    )


def clones():
    excerpts = read("excerpts")
    readers = {name: excerpts[excerpts.speakers == name] for name in ("HS", "WS")}
    piper = (
        {each.name: read(each.resolve()) for each in sorted(options.piper.iterdir())} if options.piper else {}
    )
    for name, real in {"LJ": excerpts[excerpts.speakers == "LJ"], "3 readers": excerpts}.items():
        voices = real.voices()
        for system, clips in (
            {"matcha*": read("matcha")} | piper | (readers if name == "LJ" else {})
        ).items():
            show(f"{name}: {system} as LJ", clips.scores(voices, "LJ"))
    esd = read("esd")
    systems = esd.corpus.column("system")
    voices = esd[systems == "real"].voices()
    for system in sorted(set(systems) - {"real"}):
        show(f"ESD*: {system}", esd[systems == system].scores(voices))


print(f"  {'real corpus, its speakers: set':52} wrong voice      similarity")
ravdess = read("ravdess", sized("speaker > '12' and path.str.slice(-10, -8) == '01'", "speaker < '07'"))
for count in sized((1, 2, 6), (2,)):
    strangers_and_swaps("RAVDESS", ravdess, count, sized(8, 1))
references("RAVDESS", ravdess)
if sized(True, False):  # these corpora have no tiny version
    for count in (1, 3):
        strangers_and_swaps("digits", read("fsdd", "path.str.contains(r'_1\\d\\.wav$')"), count, 6)
    for count in (1, 5):
        strangers_and_swaps("EmoDB*", read("emodb"), count, 8)
    strangers_and_swaps("speechocean*", read("speechocean"), 20, 4)
    references("speechocean*", read("speechocean"))
    clones()
    listeners()
