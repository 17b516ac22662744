"""The one pass over each corpus's audio, which gives its embeddings, fingerprints and signal measures."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from protovox.audio.clip import Waveform
from protovox.audio.fingerprint import Fingerprint, fingerprint
from protovox.audio.measures import SPECTRUM_BANDS, long_term_spectrum
from protovox.audio.prosody import ClipProsody, measure_prosody
from protovox.audio.signal import Signal, measure_signal
from protovox.corpus.corpus import Corpus
from protovox.corpus.labels import is_cohort
from protovox.encoders.embedder import Embedder
from protovox.encoders.hardware import Device
from protovox.encoders.load import EncoderSource, is_trainable
from protovox.evaluation.clipset import UNLABELLED, Encoded, RealSet, positions
from protovox.evaluation.loading import check_classes
from protovox.evaluation.scratch_encoder import train_on_half
from protovox.splits.copies import Matches, find_duplicates
from protovox.splits.fingerprints import Fingerprints
from protovox.stats.scores import Codes, Floats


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
    spectra = np.empty((len(corpus), 2, SPECTRUM_BANDS), np.float32)
    signals = np.empty((len(corpus), len(Signal._fields)), np.float32)
    spoken = np.empty((len(corpus), len(ClipProsody._fields)), np.float32) if prosody else None
    fingerprints, matches = Fingerprints(corpus), []
    originals = real.fingerprints if real else None
    sources = positions(corpus.column("source"), (real.corpus if real else corpus).column("path"))
    with embedder.queue(corpus) as queue:
        for row, (samples, spectrum, signal, own, delivery) in corpus.map_audio(
            partial(_analyse, prosody=prosody)
        ):
            queue.put(row, samples)
            spectra[row], signals[row] = spectrum, signal
            if spoken is not None:
                spoken[row] = delivery
            if originals is None:
                fingerprints.kept.offer(corpus.clips[row], own)
            else:
                matches.append((row, originals.original_of(own, hints=[sources[row]])))
    return Encoded(
        corpus,
        queue.embeddings,
        spectra,
        fingerprints,
        signals,
        Matches.of(matches) if matches else None,
        spoken,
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


def _analyse(samples: Waveform, prosody: bool) -> tuple[Waveform, Floats, Signal, Fingerprint, ClipProsody]:
    delivery = measure_prosody(samples) if prosody else ClipProsody()
    return samples, long_term_spectrum(samples), measure_signal(samples), fingerprint(samples), delivery
