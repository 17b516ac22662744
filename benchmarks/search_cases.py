"""Long recordings in which the time of every word is known, with examples by speakers who are not in them.

`development()` has the cases on which the method and its threshold were chosen, and `held_out()` the rest.
"""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import channels
import numpy as np
import pandas as pd
import soxr
from tiny import DATA, TINY, sized

from protovox.audio.clip import RATE, Clip
from protovox.audio.decode import decode
from protovox.audio.transforms.waveform import add_noise, reverberate

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
NUMBER = re.compile("|".join([*DIGITS, r"\d"]), re.IGNORECASE)
# EmoDB's sentences in the symbols of phones.csv. The words to find are marked as NAME=PHONES.
GERMAN = {
    "a01": "d.E Lappen=l.a.p.m l.i.k.t.f.d.I.m Eisschrank=aI.S.X.a.N.k",
    "a02": "d.a.s.v.I.l.z.i.a.m Mittwoch=m.I.t.v.O.x abgeben=a.p.g.e.b.m",
    "a04": "t Abend=a.b.m.t k.n.t.I.C.E.s.i.m sagen=z.a.g.N",
    "a05": "d.a.s schwarze=S.v.a.t.s.@ b.l.a.t Papier=p.a.p.i befindet=b.@.f.I.n.d.t "
    "z.I.C.d.a.o.b.m.n.e.b.m.d.I.m Holzstück=O.l.t.S.t.k",
    "a07": "I.n sieben=z.i.b.m Stunden=S.d.U.n.d.n v.I.d.I.s.z.o.v.aI.t.z.aI.n",
    "b01": "v.a.s.I.n.d.E.n.d.a.s.f Tüten=t.t.n d.i.d.a.U.n.t.6.d.m Tisch=t.I.S d.e.n",
    "b02": "z.i.a.b.m.E.s gerade=g.X.a.d.@ hochgetragen=o.x.g.I.t.X.a.g.N "
    "U.n.E.t.s.g.e.n.z.i.v.i.d.6.U.n.t.6",
    "b03": "a.n.d.e.n Wochenenden=v.O.x.N.E.n.n b.I.n.I.C.E.t.s.t.I.m.6.n.a.x.z.@ gefahren=g.@.f.a.n "
    "U.n.t.a.b.@ Agnes=a.g.n.I.s besucht=b.@.z.x.t",
    "b09": "I.C.v.I.l.d.a.s.e.b.m wegbringen=v.E.k.b.X.I.N U.n.d.a.n.m.I.t Karl=k.a.l v.a.s "
    "trinken=t.X.I.N.k.N g.e.n",
    "b10": "d.i.v.I.t.f.d.e.m Platz=p.l.a.t.s z.aI.n.v.U.v.i.z.i.I.m.6 hinlegen=I.n.l.e.g.N",
}


@dataclass(frozen=True)
class Case:
    name: str
    examples: pd.DataFrame  # audio, label, speaker: all that may be drawn
    recording: np.ndarray
    truth: pd.DataFrame  # start, end, label


def corpus(name, query=None):
    rows = pd.read_csv(DATA / name / "metadata.csv", dtype=str)
    return (rows.query(query) if query else rows).assign(folder=name)


def with_audio(rows):
    places = zip(rows.folder, rows.path, strict=True)
    return rows.assign(audio=[decode(Clip(DATA / folder / path)).samples for folder, path in places])


def some(rows, count, by=None, seed=0):
    shuffled = rows.sample(frac=1, random_state=seed)
    return (shuffled.groupby(by) if by else shuffled).head(count)


def spliced(rows, words=None, spread_db=12, longest_pause_s=0.8):
    """The clips in random order, at random levels, with pauses and faint noise."""
    rng, parts, truth, at = np.random.default_rng(0), [], [], 0.0
    for row in some(with_audio(rows), len(rows)).itertuples():
        seconds, pause = len(row.audio) / RATE, np.zeros(int(rng.uniform(0.1, longest_pause_s) * RATE))
        parts += [row.audio / row.audio.std() * 0.05 * 10 ** (spread_db / 40 * rng.uniform(-1, 1)), pause]
        own = [(0, seconds, row.label)] if words is None else words.get(row.path, [])
        truth += [(at + start, at + min(end, seconds), label) for start, end, label in own]
        at += seconds + len(pause) / RATE
    recording = add_noise(np.concatenate(parts).astype(np.float32), 45, rng)
    return recording, pd.DataFrame(truth, columns=["start", "end", "label"]).dropna()


def telephone(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


def room(samples):
    rng = np.random.default_rng(0)
    return add_noise(reverberate(samples, 0.4, rng), 15, rng)


def through(channel, case, name):
    return replace(case, name=f"{case.name}, {name}", recording=channel(case.recording))


def sentences(half, count):
    """Read sentences without a number in them, from the odd or the even half of the texts."""
    rows = corpus("excerpts")
    rows = rows[(pd.factorize(rows.text)[0] % 2 == half) & ~rows.text.str.contains(NUMBER)]
    return some(rows, sized(count, 1))


def fsdd(speakers, takes):
    rows = some(corpus("fsdd", f"speaker in {speakers}"), sized(takes, 1), ["speaker", "label"])
    return rows.assign(label=[DIGITS[int(label)] for label in rows.label])


def german_words(letter):
    """Each clip's words with their times, found by aligning its phones with those of its sentence."""
    words = {}
    for path, own in pd.read_csv(DATA / "emodb/phones.csv", keep_default_na=False).groupby("path"):
        if (sentence := path.split("/")[1][2:5]).startswith(letter):
            parts = [part.rpartition("=") for part in GERMAN[sentence].split()]
            names, phones = zip(*((name, p) for name, _, ps in parts for p in ps.split(".")), strict=True)
            spoken = np.empty(len(own), object)
            for _, a, b, c, d in SequenceMatcher(None, phones, list(own.label), False).get_opcodes():
                spoken[c:d] = [
                    names[min(n, len(names) - 1)] for n in np.linspace(a, b, d - c, False, dtype=int)
                ]
            found = own.groupby(spoken)
            words[path] = [(each.start.min(), each.end.max(), name) for name, each in found if name]
    return words


def german(letter, speakers):
    """Words cut out of other actors' sentences, to find in running speech of four emotions."""
    rows, words = corpus("emodb"), german_words(letter)
    others = with_audio(rows[~rows.speaker.isin(speakers) & rows.path.isin(list(words))])
    examples = [
        (row.audio[int(start * RATE) : int(end * RATE)], label, row.speaker)
        for row in others.itertuples()
        for start, end, label in words[row.path]
        if end - start > 0.15
    ]
    heard = some(rows[rows.speaker.isin(speakers)], sized(len(rows), 4))
    return Case(
        "German words", pd.DataFrame(examples, columns=["audio", "label", "speaker"]), *spliced(heard, words)
    )


def german_sentences(letter, speakers):
    rows = corpus("emodb")
    rows = rows.assign(label=[path.split("/")[1][2:5] for path in rows.path])
    heard, wanted = rows.speaker.isin(speakers), rows.label.str.startswith(letter)
    recording, truth = spliced(some(rows[heard], sized(len(rows), 4)))
    examples = with_audio(some(rows[wanted & ~heard], 8, "label"))
    return Case("German sentences", examples, recording, truth[truth.label.str.startswith(letter)])


def ravdess(heard, others):
    """Kids are talking by the door, and dogs are sitting by the door."""
    rows = corpus("ravdess").assign(label=lambda rows: rows.sentence)
    examples = with_audio(some(rows.query(others), sized(15, 1), "label"))
    return Case("Two similar sentences", examples, *spliced(some(rows.query(heard), sized(30, 1), "label")))


def development():
    first, second = ["george", "jackson", "lucas"], ["nicolas", "theo", "yweweler"]
    rows = pd.concat([fsdd(first, 5), sentences(0, 22)])
    yield through(telephone, Case("Digits", with_audio(fsdd(second, 4)), *spliced(rows)), "all at 8 kHz")
    examples, rows = with_audio(fsdd(first, 4)), pd.concat([fsdd(second, 5), sentences(0, 22)])
    yield (case := Case("Digits", examples, *spliced(rows)))
    yield through(room, case, "noisy room")
    yield Case("Digits, levels 30 dB apart", examples, *spliced(rows, spread_db=30))
    yield Case("Digits, long pauses", examples, *spliced(some(rows, 90), longest_pause_s=10))
    only = fsdd(first, 8).query("label == 'two'")
    yield Case(
        "One digit and nothing else", with_audio(fsdd(second, 4).query("label == 'two'")), *spliced(only)
    )
    yield (case := german("a", ["03", "08", "09", "10"]))
    yield through(room, case, "noisy room")
    yield german_sentences("a", ["03", "08", "09", "10"])
    yield ravdess("speaker < '05'", "'05' <= speaker <= '10'")


def held_out():
    """No speaker of sc09 or speechocean762, and none of these German words, had a part in development."""
    real = corpus("sc09", "system.str.startswith('real')")
    real = some(real, sized(len(real), 3))
    read, speakers = sentences(1, 70), ["george", "jackson", "lucas", "nicolas", "theo", "yweweler"]
    filler = pd.concat([read, some(corpus("ravdess", "speaker > '12'"), sized(35, 1)).drop(columns="label")])
    narrow, wide = with_audio(fsdd(speakers, 2)), with_audio(real.assign(speaker=real.path))
    yield Case("sc09 digits among sentences, FSDD's examples", narrow, *spliced(pd.concat([real, filler])))
    if TINY:
        return
    case = Case(
        "FSDD digits among sentences, sc09's examples", wide, *spliced(pd.concat([fsdd(speakers, 5), read]))
    )
    yield through(telephone, case, "all at 8 kHz")
    examples, rows = narrow[narrow.speaker.isin(speakers[::2])], pd.concat([fsdd(speakers[1::2], 10), read])
    yield through(telephone, Case("FSDD digits among sentences", examples, *spliced(rows)), "all at 8 kHz")
    for wanted in DIGITS[::2], DIGITS[1::2]:
        others = examples[examples.label.isin(wanted)], *spliced(rows[~rows.label.isin(wanted)])
        yield through(telephone, Case(f"Without {', '.join(wanted)}", *others), "all at 8 kHz")
    learners = corpus("speechocean")
    digits = {
        row.path: [(0, np.inf, word) for word in row.text.lower().split() if word in DIGITS]
        for row in learners.itertuples()
    }
    yield Case("Digits in learners' running speech, sc09's examples", wide, *spliced(learners, digits))
    yield (case := german("b", ["11", "13", "15"]))
    others = corpus("emodb", "speaker in ['11', '13', '15'] and path.str.contains(r'/\\d\\da')")
    yield Case("Without the German words", case.examples, *spliced(others, {}))
    rng = np.random.default_rng(0)
    yield through(
        lambda samples: channels.telephone(samples, rng).astype(np.float32), case, "telephone codec"
    )
    yield through(lambda samples: channels.room(samples, rng).astype(np.float32), case, "reverberant room")
    yield german_sentences("b", ["11", "13", "15"])
    yield ravdess("speaker > '18'", "'12' < speaker <= '18'")
