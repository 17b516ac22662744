import numpy as np
import pandas as pd
import pytest
import soundfile

import protovox
from protovox.corpus.write import write_manifest

LABELS = ["<script>alert(1)</script>", "=1+1", "怒り"]
NAMES = ["a#b?", "<img src=x onerror=alert(1)>", "100% 怒り", "=1+1", "'\"&amp;"]


@pytest.fixture(scope="package")
def odd(data, tmp_path_factory):
    """An evaluation of spoken digits whose labels, files and set have awkward names, with one copied clip."""
    folder = tmp_path_factory.mktemp("odd") / "my #speech?"
    folder.mkdir()
    digits = pd.read_csv(data / "fsdd/metadata.csv", dtype=str)
    digits = digits[digits["label"] < "3"].groupby(["speaker", "label"]).head(5)
    rows = []
    for number, clip in enumerate(digits.itertuples()):
        name = f"{NAMES[number % len(NAMES)]} {number}.wav"
        soundfile.write(folder / name, *soundfile.read(data / "fsdd" / clip.path))
        rows.append({"path": str(folder / name), "label": LABELS[int(clip.label)], "speaker": clip.speaker})
    table = pd.DataFrame(rows)
    is_real = table["speaker"].isin(np.unique(table["speaker"])[:4])
    soundfile.write(folder / "a#b?.wav", *soundfile.read(table["path"][is_real].iloc[0]))
    copy = table[is_real][:1].assign(path=str(folder / "a#b?.wav"), speaker="")
    write_manifest(table[is_real], folder / "real.csv")
    write_manifest(pd.concat([table[~is_real], copy]), folder / "new.csv")
    return protovox.evaluate(folder / "real.csv", {"../x</script><b>": folder / "new.csv"})


@pytest.fixture(scope="package")
def unlabelled(data, tmp_path_factory):
    """An evaluation of one voice's sentences. One set is sound, and two clips of the other have a fault."""
    folder = tmp_path_factory.mktemp("unlabelled")
    table = pd.read_csv(data / "excerpts/metadata.csv")
    table["path"] = [str(data / "excerpts" / path) for path in table["path"]]
    table = table.iloc[np.argsort(table["text"].str.len(), stable=True)]
    own = table[table["speaker"] == "LJ"].reset_index(drop=True)
    real, sound, faulty = own[:8], own[8:11], own[8:11].reset_index(drop=True)
    samples, rate = soundfile.read(faulty["path"][0])
    soundfile.write(folder / "gap.wav", np.insert(samples, 2 * rate, np.zeros(2 * rate)), rate)
    faulty.loc[0, "path"] = str(folder / "gap.wav")
    faulty.loc[1, "text"] = f"Purple <b>elephants</b> dancing {faulty['text'][1]}"
    sets = {"faulty": faulty.assign(wer=[1, 2, 3]), "sound": sound.assign(wer=[4, 5, 6])}
    return protovox.evaluate(real, sets, scores="wer")
