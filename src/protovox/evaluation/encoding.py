"""The one pass over each corpus's audio, which gives its embeddings, fingerprints and signal measures."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import protovox
from protovox.audio.clip import Waveform
from protovox.audio.fingerprint import Fingerprint, fingerprint
from protovox.audio.measures import SPECTRUM_BANDS, long_term_spectrum
from protovox.audio.prosody import ClipProsody, measure_prosody
from protovox.audio.signal import Signal, measure_signal
from protovox.corpus.corpus import Corpus
from protovox.corpus.embeddings import Values
from protovox.corpus.labels import is_cohort
from protovox.encoders.embedder import Embedder
from protovox.encoders.executor import Batch, cached_queue, in_this_thread
from protovox.encoders.hardware import Device, release_memory
from protovox.encoders.load import EncoderSource, is_trainable
from protovox.evaluation.clipset import UNLABELLED, Encoded, RealSet, positions
from protovox.evaluation.loading import check_classes
from protovox.splits.copies import Matches, find_duplicates
from protovox.splits.fingerprints import Fingerprints
from protovox.stats.scores import Codes

_RECIPE = "spectrum, signal and prosody 1"  # part of the cache key: change it with any of these measures
_BATCH_SCALE = 3  # few writes to the cache, yet the encoder does not run out of clips meanwhile
_ENDS = np.cumsum([2 * SPECTRUM_BANDS, len(Signal._fields), len(ClipProsody._fields)])  # of each, in a row


def encode_all(
    corpora: list[Corpus],
    encoder: EncoderSource | None,
    device: Device,
    seed: int,
    prosody: bool = False,
    realism: bool = False,
) -> tuple[RealSet, list[Encoded], Embedder]:
    """Encode the real corpus, which comes first, and then each candidate set."""
    embedder = Embedder(corpora, encoder, device)
    if is_trainable(encoder):
        from protovox.evaluation.scratch_encoder import train_on_half  # which imports all of `fit`

        embedder.encoder, corpora = train_on_half(encoder, corpora, device, seed)
        check_classes(corpora[0])  # again, as half the speakers are gone
    if realism and not embedder.uses_stored and corpora[0].clips is not None:
        _ = embedder.top_encoder  # which then shares this pass
    real = encode_real(corpora[0], embedder, prosody)
    with ThreadPoolExecutor(1) as thread:  # the search for duplicates keeps only one core busy
        duplicates = thread.submit(find_duplicates, real.corpus, real.fingerprints)
        sets = [encode_corpus(corpus, embedder, real, prosody) for corpus in corpora[1:]]
    return as_real_set(real, seed, duplicates.result()), sets, embedder


def encode_real(corpus: Corpus, embedder: Embedder, prosody: bool = False) -> Encoded:
    """Encode the real corpus. If its classes are its speakers, all embeddings from now on describe voices."""
    embedder.for_speakers = len(corpus.classes) > 1 and np.array_equal(
        corpus.labels, corpus.column("speaker")
    )
    return encode_corpus(corpus, embedder, prosody=prosody)


def as_real_set(real: Encoded, seed: int, duplicates: Codes | None = None) -> RealSet:
    """Give the real corpus its classes. With only one, it counts as unlabelled."""
    if len(real.corpus.classes) < 2:
        return RealSet(real, UNLABELLED, seed, False, duplicates=duplicates)
    return RealSet(real, real.corpus.classes, seed, is_cohort(real.corpus), duplicates=duplicates)


def encode_corpus(
    corpus: Corpus, embedder: Embedder, real: Encoded | None = None, prosody: bool = False
) -> Encoded:
    """Measure each clip while earlier ones are being encoded.

    A candidate is matched with the `real` clips at once, and only a real clip's fingerprint is kept.
    """
    if corpus.clips is None:
        return Encoded(corpus, embedder(corpus))
    measures = np.empty((len(corpus), _ENDS[-1]), np.float32)
    fingerprints, matches = Fingerprints(corpus), []
    originals = real.fingerprints if real else None
    sources = positions(corpus.column("source"), (real.corpus if real else corpus).column("path"))
    # Audio that is not in memory is measured where it is decoded, in other threads, which have no cache.
    in_memory = all(clip in corpus.decoded for clip in corpus.clips)
    settings = {"recipe": _RECIPE, "version": protovox.__version__, "prosody": prosody}
    with (
        embedder.queue(corpus) as queue,
        cached_queue(
            in_this_thread(prosody),
            _measure_batch,
            settings,
            measures.__setitem__,
            batch_scale=_BATCH_SCALE,
        ) as measure,
    ):
        analyse = partial(_analyse, measured=not (in_memory and embedder.keeps), prosody=prosody)
        for row, (samples, own, measured) in corpus.map_audio(analyse):
            queue.put(row, samples)
            if measured is None:
                measure(samples, {row: None})
            else:
                measures[row] = measured
            if originals is None:
                fingerprints.kept.offer(corpus.clips[row], own)
            else:
                matches.append((row, originals.original_of(own, hints=[sources[row]])))
    if real is None and not in_memory and isinstance(corpus.decoded, dict):
        corpus.decoded.clear()  # only samples of a large real corpus are read again
        release_memory()
    spectra, signals, spoken = np.split(measures, _ENDS[:-1], axis=1)
    return Encoded(
        corpus,
        queue.embeddings,
        spectra.reshape(-1, 2, SPECTRUM_BANDS),
        fingerprints,
        signals,
        Matches.of(matches) if matches else None,
        spoken if prosody else None,
    )


def encode_windows(
    corpus: Corpus, window: Callable[[int, Waveform], Waveform], embedder: Embedder, prosody: bool = False
) -> Encoded:
    """Encode the part of each clip that `window` cuts, given the clip's row and samples."""
    spectra = np.empty((len(corpus), 2, SPECTRUM_BANDS), np.float32)
    spoken = np.empty((len(corpus), len(ClipProsody._fields)), np.float32) if prosody else None
    with embedder.queue(corpus, f"{corpus.name}, cropped") as queue:
        for row, samples in corpus.waveforms():
            queue.put(row, part := window(row, samples))
            spectra[row] = long_term_spectrum(part)
            if spoken is not None:
                spoken[row] = measure_prosody(part)
    return Encoded(corpus, queue.embeddings, spectra, prosody=spoken)


def _analyse(samples: Waveform, measured: bool, prosody: bool) -> tuple[Waveform, Fingerprint, Values | None]:
    return samples, fingerprint(samples), _measure(samples, prosody) if measured else None


def _measure_batch(prosody: bool, batch: Batch) -> list[Values]:
    return [_measure(samples, prosody) for samples, _ in batch]


def _measure(samples: Waveform, prosody: bool) -> Values:
    delivery = measure_prosody(samples) if prosody else ClipProsody()
    return np.hstack(
        [long_term_spectrum(samples).ravel(), measure_signal(samples), delivery], dtype=np.float32
    )
