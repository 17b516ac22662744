"""The folder that is handed to listeners."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from protovox.errors import InputError
from protovox.evaluation.listening.answers import ANSWERS_FORMAT, ANSWERS_VERSION
from protovox.evaluation.listening.design import design_test
from protovox.evaluation.listening.key import CODE_LENGTH, Key, file_codes, key_name
from protovox.evaluation.listening.questions import QUESTIONS
from protovox.evaluation.listening.report_clips import PLACE, ReportClips
from protovox.evaluation.listening.stimuli import HIGHEST_RATE, open_clips, prepare
from protovox.html.page import render
from protovox.progress import notice
from protovox.storage.atomic import StrPath, atomic_file, atomic_folder, check_outputs
from protovox.storage.formats import json_bytes
from protovox.terminal import Printable, note_lines, paragraph
from protovox.text import counted, duration, listed, printable

PAGE = "index.html"
AUDIO = f"audio/{'[0-9a-f]' * CODE_LENGTH}.wav"  # a glob for the audio of any test
_ANSWER_S = 2.5  # that a listener takes for each clip, besides hearing it
_REVEALING = ("report.json", "results.json", "*.key-*.json")  # files that name the systems


@dataclass(frozen=True, eq=False, repr=False)
class ListeningTest(Printable):
    """A blind listening test. `save` writes the folder for listeners, and its key beside that folder."""

    key: Key
    settings: dict[str, Any]  # question, seed and sample rate
    seconds: float  # that a listener needs, roughly
    notes: list[str]
    real_files: int  # how many of the files are real recordings
    _page: str
    _files: dict[str, bytes]

    @property
    def clips(self) -> pd.DataFrame:
        """The rated clips with their systems, indexed by the names of their audio files."""
        return self.key.clips

    def __repr__(self) -> str:
        is_real = self.clips["role"] == "real"
        lines = paragraph(
            f"A blind test of {self.settings['question']}: {counted((~is_real).sum(), 'clip')} of "
            f"{counted(self.clips.loc[~is_real, 'system'].nunique(), 'system')}, and {is_real.sum()} of real "
            f"speech as hidden anchors. A listener needs {duration(self.seconds)}."
        )
        return "\n".join([*lines, *note_lines(self.notes)])

    def key_path(self, out: StrPath) -> Path:
        """Return where `save(out)` puts the key."""
        folder = Path(out).expanduser().resolve()
        return folder.parent / key_name(folder.name, self.key.test)

    def save(self, out: StrPath) -> Path:
        """Write the listeners' folder and the key, and return the path of the page."""
        folder, key = Path(out).expanduser().resolve(), self.key_path(out)
        check_outputs([folder / PAGE, folder / "audio" / "clip.wav", key])
        if found := [
            path for name in _REVEALING for depth in ("", "*/") for path in folder.glob(depth + name)
        ]:
            raise InputError(
                f"Listeners get all of {printable(folder)}, but {listed(found, 1)} in it would tell them "
                "the systems. Choose a new folder for --out."
            )
        if self.real_files:
            notice(
                f"Copying {counted(self.real_files, 'recording')} of real speakers into {printable(out)}. "
                "Whoever gets that folder gets this speech, so check that its licence and consent allow it."
            )
        with atomic_file(key) as partial:  # first, so that there is never a test without a key
            partial.write_bytes(json_bytes(self.key.stored(self.settings)))
        with atomic_folder(folder, replaces=[AUDIO]) as stage:
            (stage / PAGE).write_bytes(self._page.encode())
            (stage / "audio").mkdir()
            for code in sorted(self._files):  # or the files' times would be in the order of the systems
                (stage / "audio" / f"{code}.wav").write_bytes(self._files[code])
        return folder / PAGE


def make_test(
    report: ReportClips, question: str, clips: int | None, rate: int | None, seed: int
) -> ListeningTest:
    """Choose the clips, prepare their audio, and fill in the page."""
    design = design_test(report, question, clips, np.random.default_rng(seed))
    trials, references = design.trials, design.references.assign(system="")
    distinct = references.drop_duplicates(PLACE)
    heard = pd.concat([trials, distinct])
    audio, common_rate, rates = prepare(open_clips(heard, report.corpora), list(heard["path"]), rate)

    settings = {"question": question, "seed": seed, "rate": common_rate}
    content = hashlib.sha256(json.dumps([report.digest, settings]).encode())
    for file in audio:
        content.update(file)
    test = content.hexdigest()[:8]
    codes = file_codes(report, test, trials)
    files = dict(zip(codes + file_codes(report, test, distinct, "reference"), audio, strict=True))
    before = file_codes(report, test, references, "reference")
    plays = (
        [[first, code] for first, code in zip(before, codes, strict=True)] if before else [[c] for c in codes]
    )
    rounds = [
        sorted(play for play, own in zip(plays, trials["round"], strict=True) if own == number)
        for number in sorted(set(trials["round"]))
    ]
    seconds = sum(len(files[code]) for play in plays for code in play) / (2 * common_rate) + _ANSWER_S * len(
        plays
    )
    page = render(
        "evaluation/listening/test.html",
        question=asdict(QUESTIONS[question]),
        trials=len(plays),
        needs=duration(seconds),
        choices=design.choices,
        setup={
            "header": {
                "format": ANSWERS_FORMAT,
                "format_version": ANSWERS_VERSION,
                "test": test,
                "question": question,
            },
            "values": design.choices or [1, 2, 3, 4, 5],
            "rounds": rounds,
        },
    )
    notes = list(design.notes)
    if rate is None and common_rate < max(rates):
        notes.append(
            f"All clips were resampled to {common_rate:,} Hz, so that bandwidth gives no system away. Some "
            f"had {max(rates):,} Hz: if bandwidth should count, give --rate {min(max(rates), HIGHEST_RATE)}."
        )
    key = Key(test, trials.set_axis(codes).drop(columns="round"), report.scores)
    return ListeningTest(
        key, settings, seconds, notes, (trials["role"] == "real").sum() + len(distinct), page, files
    )
