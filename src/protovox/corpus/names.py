"""The names that people give to columns, sexes and splits."""

import re
import unicodedata

# In order of preference.
ALIASES = {
    "path": "path filepath filename file audiopath audiofilepath audiofilename audiofile wavpath wavfilename "
    "wavfile audio wav",
    "label": "label labels emotion emotions emo class emotionlabel classlabel classname category word phone "
    "phoneme digit",
    "speaker": "speaker speakerid speakername spk spkid clientid actorid subjectid participantid "
    "patientid talker actor participant patient subject",
    "sex": "sex gender speakersex speakergender",
    "start": "start starttime starts startsec startseconds starttimes begin begintime onset tmin startms",
    "end": "end endtime ends endsec endseconds endtimes stop stoptime tmax endms",
    "text": "text normalizedtext normalisedtext textnormalized normalizedtranscription normalizedtranscript "
    "transcript transcription targettext gentext textoriginal rawtext rawtranscription wrd words",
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
    """The text without its letter case, and with its accents composed, as macOS leaves them apart."""
    return unicodedata.normalize("NFC", text).casefold()


def key(name: str) -> str:
    """A name without case, spaces or punctuation: "Speaker ID" and "speaker_id" have one key."""
    return re.sub(r"[\W_]+", "", folded(unicodedata.normalize("NFKC", name)))


def split_of(name: str) -> str | None:
    """Give the split that a name such as "validation", "train-clean-100" or "vox1_dev_wav" stands for."""
    words = re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    splits = {SPLITS.get(re.sub("(set|data|split)$", "", word)) for word in words} - {None}
    return splits.pop() if len(splits) == 1 else None
