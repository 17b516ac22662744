"""The names that people give to columns, sexes, splits and folders."""

import re
import unicodedata

# In order of preference.
ALIASES = {
    "path": "path filepath filename file audiopath audiofilepath audiofilename audiofile wavpath wavfilename "
    "wavfile audio wav",
    "label": "label labels emotion emotions emo class emotionlabel emotionname classlabel classname "
    "category word phone phoneme digit",
    "speaker": "speaker speakerid speakername spk spkid clientid actorid subjectid participantid "
    "patientid talker actor participant patient subject",
    "sex": "sex gender speakersex speakergender",
    "start": "start starttime starts startsec startseconds starttimes begin begintime onset tmin startms",
    "end": "end endtime ends endsec endseconds endtimes stop stoptime tmax endms",
    "text": "text normalizedtext normalisedtext textnormalized normalizedtranscription normalizedtranscript "
    "transcript transcription targettext gentext gttext infertext "
    "textoriginal rawtext rawtranscription wrd words",
    "reference": "reference referenceaudio referencepath referencewav referencefile refaudio refaudiopath "
    "refpath refwav reffile promptaudio promptaudiopath promptpath promptwav promptspeech audioprompt "
    "speakerwav ref prompt",
    "sentence": "sentence sentenceid",
    "split": "split subset partition",
    "source": "source sourcepath sourcefile",
    "vector": "vector embedding",
    "fold": "fold",
    "trained_on": "trainedon",
    "named_after": "namedafter",
}
STANDARD = {alias: name for name, aliases in ALIASES.items() for alias in aliases.split()}
# Without a column of paths, one of these names the clips. In order of preference.
IDS = ("id", "utt", "uttid", "utteranceid", "fileid", "audioid", "wavid", "clipid", "clip", "name", "key")

_STORAGE = re.compile(r"(wavs?|audios?|clips|recordings|data|flac|mp3|samples|outputs?)\d*k?|audio(wav|mp3)")
_SEXES = {
    "male": "m male man men masculine malemasculine männlich",
    "female": "f w female woman women feminine femalefeminine weiblich",
}
_SPLITS = {
    "train": "train training",
    "dev": "dev devel development val valid validation",
    "test": "test testing eval evaluation",
}
SEXES = {alias: name for name, aliases in _SEXES.items() for alias in aliases.split()}
SPLITS = {alias: name for name, aliases in _SPLITS.items() for alias in aliases.split()}


def folded(text: str) -> str:
    """Give the text without its letter case, and with its accents composed, as macOS leaves them apart."""
    return unicodedata.normalize("NFC", text).casefold()


def key(name: str) -> str:
    """Give a name without case, spaces or punctuation, so that "Speaker ID" and "speaker_id" are equal."""
    return re.sub(r"[\W_]+", "", folded(unicodedata.normalize("NFKC", name)))


def split_of(name: str) -> str | None:
    """Give the split that a name such as "validation", "train-clean-100" or "vox1_dev_wav" stands for."""
    words = re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    splits = {SPLITS.get(re.sub("(set|data|split)$", "", word)) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None


def standard_name(column: str) -> str | None:
    """Give the standard column that a name may stand for, or "id" if it may hold the ids of clips."""
    return STANDARD.get(name := key(column), "id" if name in IDS else None) if len(column) < 40 else None


def is_storage_name(folder: str) -> bool:
    """Tell whether a folder's name, such as `wavs`, says only that it holds the audio."""
    return bool(_STORAGE.fullmatch(key(folder)))
