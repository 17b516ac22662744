"""`fit --target`: adapting a model to unlabelled audio from where it will be used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from protovox.audio.clip import RATE, Clip, Waveform
from protovox.audio.endpoints import speech_span
from protovox.audio.transforms.chain import clip_rng
from protovox.audio.transforms.imitation import Effect, plausible_effects, through
from protovox.corpus.corpus import Corpus
from protovox.corpus.load import Source, load_corpus
from protovox.corpus.screen import screen
from protovox.encoders.hardware import Device
from protovox.errors import InputError
from protovox.fewshot.cycle_gan import by_cycle_gan
from protovox.fewshot.self_training import LEAST_CLIPS, with_target_covariance
from protovox.fewshot.transposition import (
    Transposition,
    beside_the_classes,
    by_ridge,
    by_shift,
    remaining_loss,
)
from protovox.recognition.model import Model
from protovox.text import counted, quoted

METHODS = "ridge", "shift", "cycle-gan"
_MOST_CLIPS = 200  # of the target; more are sampled
_PROBES, _PROBE_SAMPLES = 10, 6 * RATE  # the training clips that each effect is tried on
_LEAST_GAIN = 0.05  # of the squared distance that is left, for an effect to be kept
_LEAST_EXPLAINED = 0.25  # by all the effects, since other speakers alone can seem a little like a channel
_FAR = 0.15  # of the training clips' variance; more distance than this may be due to what is said
_COPIES, _MOST_A_CLIP = 600, 4


@dataclass(frozen=True)
class Target:
    """Clips from where a model will be used, without their labels, and the method of adapting to them."""

    clips: Corpus
    method: str

    @classmethod
    def read(
        cls, source: Source | None, method: str | None, training: Corpus, task: str, skip_bad: bool, seed: int
    ) -> "Target | None":
        """Load and screen the clips, if there is a `source`, so that mistakes show before the long work."""
        if method is not None and method not in METHODS:
            raise InputError(f"There is no transposition {quoted(method)}. Choose {', '.join(METHODS)}.")
        if source is None:
            if method is not None:
                raise InputError("--transposition says how to adapt to the audio of --target. Add that.")
            return None
        if task == "cohort":
            raise InputError(
                "The labels belong to the speakers, so --target could map a symptom away along with the "
                "channel. Leave it out."
            )
        clips, random = load_corpus(source, labelled=False), np.random.default_rng(seed)
        clips = replace(clips, table=clips.table[["path"]]).sample(_MOST_CLIPS, random)
        clips = _cut(screen([clips], skip_bad=skip_bad)[0], training, random)
        if len(clips) < LEAST_CLIPS:
            raise InputError(
                f"--target {quoted(clips.name)} gives {counted(len(clips), 'clip')} with sound, and adapting "
                f"needs {LEAST_CLIPS}. Give about 50, or a long recording."
            )
        has_audio = clips.clips is not None and training.clips is not None
        if method == "ridge" and not has_audio:
            raise InputError("--transposition ridge needs the audio of both corpora. Leave the option out.")
        return cls(clips, method or ("ridge" if has_audio else "shift"))

    def adapt(self, model: Model, training: Corpus, device: Device) -> Model:
        """Adapt a model that was fitted to the `training` clips: first to the channel, then to the voices."""
        return with_target(self.transposed(model, training, device))

    def transposed(self, model: Model, training: Corpus, device: Device) -> Model:
        """Return the model with a transposition if one is called for, the mapped clips, and a note."""
        target, recipe = torch.from_numpy(model.embeddings(self.clips, device).values), model.recipe
        mapping: Transposition | None
        if self.method == "cycle-gan":
            mapping, how = by_cycle_gan(model.head.examples.blocks, target, model.seed), " by a CycleGAN"
        elif self.method == "shift" or recipe.in_context or recipe.encoder is None:
            mapping, how = _shifted(model, target)
        else:
            mapping, how = _imitated(model, training, self.clips, target, device)
        verb = "Mapped" if mapping else "Did not map"
        note = f"{verb} the embeddings of the target's {len(target)} clips{how}."
        target = mapping(target) if mapping else target
        return replace(model, transposition=mapping, target=target, target_note=note)


def with_target(model: Model) -> Model:
    """Have a newly fitted head learn from the target clips that the model holds, if there are any."""
    if model.target is None or model.task == "speaker":  # the target's voices are then what must count
        return model
    return replace(model, head=with_target_covariance(model.head, model.target))


def _cut(clips: Corpus, training: Corpus, random: np.random.Generator) -> Corpus:
    """Drop silent clips, and take the louder pieces of those that are far longer than any training clip."""
    if clips.signal_stats is None or training.signal_stats is None:
        return clips
    seconds, most = training.signal_stats["seconds"], RATE * clips.signal_stats["seconds"].max()
    clips = clips.take(np.flatnonzero(clips.signal_stats["peak"] > 0))
    longest, usual = RATE * max(10, 2 * seconds.max()), RATE * max(0.5, seconds.median())

    def pieces(samples: Waveform) -> list[Waveform]:
        if len(samples) <= longest:
            return [samples]
        every = sorted(np.array_split(samples, int(len(samples) / usual)), key=np.std)
        louder = random.permutation(np.arange(len(every) // 2, len(every)))
        return [every[at].copy() for at in louder[: _MOST_CLIPS // len(clips)]]

    if most <= longest or not len(clips):
        return clips
    audio = [Clip(piece) for _, some in sorted(clips.map_audio(pieces)) for piece in some]
    return screen([Corpus(clips.name, pd.DataFrame({"path": [clips.name] * len(audio)}), tuple(audio))])[0]


def _shifted(model: Model, target: Tensor) -> tuple[Transposition | None, str]:
    head, held = model.head, model.validation.held
    if head.network is not None or head.spec.distance == "cosine":
        return None, f": a shift cannot be estimated for {head.spec}. Use --method prototypical"
    if np.bincount(held.labels, minlength=len(model.classes)).min() < 2:
        return None, ": a shift can be estimated only if clips of every class were held out"
    return by_shift(head, held, model.validation.temperature, target), " by a shift"


def _imitated(
    model: Model, training: Corpus, clips: Corpus, target: Tensor, device: Device
) -> tuple[Transposition | None, str]:
    """Degrade copies of the training clips as the target seems to be, and learn to undo that."""
    random, examples, encoder = np.random.default_rng(model.seed), model.head.examples, model.encoder(device)
    rows = random.permutation(len(training))[:_COPIES]
    source = _audio(training.take(rows[:_MOST_CLIPS]))
    probes = [_start(clip) for clip in source[:_PROBES]]

    def mean_of_probes(channels: Sequence[Sequence[Effect]]) -> Tensor:
        versions = (
            (row, [through(effects, probe, np.random.default_rng(row)) for effects in channels])
            for row, probe in enumerate(probes)
        )
        blocks = model.recipe.of_variants(encoder, versions, len(probes), len(channels), "trial channels")
        return blocks.mean(0)

    goal = mean_of_probes([[]])[0] + target.mean(0) - examples.blocks.mean(0)
    beside = beside_the_classes(examples)
    effects = _closest_effects(
        plausible_effects(source, _audio(clips)),
        lambda channels: beside((mean_of_probes(channels) - goal).flatten(1)).square().sum(1),
        _FAR * float(examples.embeddings[rows].var(0).sum()),
    )
    if not effects:
        return None, ": no room, filter, noise or codec makes the training clips more like them"
    count = min(_MOST_A_CLIP, round(_COPIES / len(rows)))
    copies = (
        (row, [through(effects, samples, clip_rng(samples, model.seed, copy)) for copy in range(count)])
        for row, samples in training.take(rows).waveforms()
    )
    degraded = model.recipe.of_variants(encoder, copies, len(rows), count, "imitations").flatten(0, 1)
    how = f" by ridge regression, after imitating them with {' and '.join(each.name for each in effects)}"
    originals = rows.repeat(count)
    loss = None if model.trained is not None else remaining_loss(model.head, degraded, originals, random)
    if loss is not None:
        how += f". On held-out clips, that imitation now costs {max(0, loss):.2f} of UAR"
        how += ", and the real channel may cost much more"
    return replace(by_ridge(degraded, examples.blocks[originals], examples.blocks[rows]), loss=loss), how


def _closest_effects(
    candidates: Sequence[Effect], distances: Callable[[Sequence[Sequence[Effect]]], Tensor], far: float
) -> list[Effect]:
    """Add the best effect of any stage that has none yet, while that clearly lessens the distance."""
    chosen = list[Effect]()
    left = whole = float(distances([[]])[0])
    while candidates:
        distance, best = distances([[*chosen, each] for each in candidates]).min(0)
        if distance >= (1 - _LEAST_GAIN) * left:
            break
        chosen, left = [*chosen, candidates[int(best)]], float(distance)
        candidates = [each for each in candidates if each.stage != chosen[-1].stage]
    return chosen if whole - left >= _LEAST_EXPLAINED * min(whole, far) else []


def _audio(corpus: Corpus) -> list[Waveform]:
    return [clip for _, clip in sorted(corpus.map_audio(lambda samples: samples[: 30 * RATE].copy()))]


def _start(samples: Waveform) -> Waveform:
    if len(samples) <= _PROBE_SAMPLES:
        return samples
    return samples[speech_span(samples)][:_PROBE_SAMPLES]
