"""Which column of a manifest is meant by each standard name.

A name alone can mislead: `onset` may be where a disease began, and `phone` the device that recorded. So a
column that has only an alias is taken only if its values suit the standard column.
"""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from protovox.audio.files import is_audio_name
from protovox.corpus.listing import Columns, Listing
from protovox.corpus.names import ALIASES, key, split_of
from protovox.corpus.paths import PathFinder
from protovox.errors import InputError
from protovox.text import listed, quoted

_SAMPLE = 200  # filled cells by which a column is judged
_TIME = re.compile(r"(0 days ?)?[+-]?[\d.,:'\s]*(e[+-]?\d+)? ?(ms|s|sec)?|NaT", re.IGNORECASE)
_PHONE = re.compile(r"\d{0,3}|\D\S{0,5}")  # a symbol or its number, such as "ax-h" or "AA1_B"
_DEVICES = re.compile(r"iphone|pixel|galaxy|nokia|huawei|xiaomi|mobile", re.IGNORECASE)
_YES_OR_NO = {"yes", "no", "y", "n", "true", "false"}
_TEXT_FILE = re.compile(r"\S+\.(txt|lab|textgrid|cha|eaf|json|srt|vtt|trs)", re.IGNORECASE)
# Three words, or four characters of a script without spaces. "Rainbow passage" and "English 21" are ids.
_WORDS = re.compile(r"(?:[^\W\d]\S*\s+(?:\S+\s+)*?){2}\W*[^\W\d]|[\u0e00-\u0eff\u3040-\u9fff]{4}")
# These name a time in the recording only beside the segment's other end.
_HALF_A_SEGMENT = {"onset", "begin", "tmin", "offset", "stop", "tmax"}


def find_column(columns: Iterable[str], wanted: str) -> str | None:
    """Find the column that a user means: as typed, in another case, by its standard name, or set aside."""
    names = list(columns)
    standard = [name for name, aliases in ALIASES.items() if key(wanted) in aliases.split()]
    found = [wanted] if wanted in names else _named(names, [key(wanted)])
    found = found or [name for name in standard if name in names and name != "label"]
    found = found or _named(names, [f"original{key(name)}" for name in (wanted, *standard)])
    return found[0] if found else None


def mostly(test: Callable[[str], object], values: Iterable[str]) -> bool:
    """Tell whether over half of a column's first filled cells pass a test."""
    sample = list(islice(filter(None, values), _SAMPLE))
    return 2 * sum(bool(test(value)) for value in sample) > len(sample)


def is_prose(text: str) -> bool:
    """Tell whether a cell holds a sentence's words, as opposed to a name or an id."""
    return bool(_WORDS.search(text[:200]))


def rename_columns(listing: Listing, label: str | None) -> None:
    """Give the columns their standard names, and note each guess. `label` is the column of `--label`."""
    _take_words_from_sentence(listing)
    columns, renames = listing.columns, dict[str, str]()
    chosen = label and find_column(columns, label)
    finder = PathFinder(listing.folder)
    for standard, aliases in ALIASES.items():
        found = _named(columns, aliases.split())
        if standard == "path":
            found = _likeliest_paths(columns, found, finder)
        elif standard == "label" and chosen:
            found = _named(columns, ["label"])[:1]
        else:
            found = [name for name in found if _suits(standard, name, columns[name], finder)]
        if found:
            renames[_best(listing, standard, found)] = standard
    _keep_only_segments(listing, renames)
    for name, standard in renames.items():
        if standard in ("start", "end") and key(name).endswith("ms"):
            columns[name] = [value and f"{value} ms" for value in columns[name]]
    listing.columns = {renames.get(name, name): values for name, values in listing.columns.items()}
    listing.notes += [
        f"Read column {quoted(old)} as {new}." for old, new in renames.items() if key(old) != key(new)
    ]


def _named(columns: Iterable[str], aliases: Iterable[str]) -> list[str]:
    keys = {name: key(name) for name in columns}
    return [name for alias in aliases for name in keys if keys[name] == alias]


def _take_words_from_sentence(listing: Listing) -> None:
    """Common Voice keeps the words in `sentence`, and the id in `sentence_id`."""
    columns = listing.columns
    for name in _named(columns, ["text"]):
        if mostly(_TEXT_FILE.fullmatch, columns[name]):
            listing.set_aside(name, "names files instead of holding words")
    sentence = _named(columns, ["sentence"])
    if not sentence or _named(columns, ALIASES["text"].split()):
        return
    if _named(columns, ["upvotes"]) or mostly(is_prose, columns[sentence[0]]):
        has_id = any(all(columns[name]) for name in _named(columns, ["sentenceid"]))
        columns["text"] = columns.pop(sentence[0]) if has_id else list(columns[sentence[0]])
        listing.notes.append(f"Read column {quoted(sentence[0])} as text.")


def _likeliest_paths(columns: Columns, found: list[str], finder: PathFinder) -> list[str]:
    """A bare file name often stands beside the full path."""
    if not found or key(found[0]) == "path":
        return found
    files = {finder.existing(columns[name][0]): name for name in reversed(found) if columns[name][0]}
    existing = [name for name in found if name in files.values() and files.get(None) != name]
    return existing or [name for name in found if is_audio_name(columns[name][0])] or found


def _suits(standard: str, name: str, values: list[str], finder: PathFinder) -> bool:
    alias = key(name)
    if alias == key(standard):
        return True
    match standard:
        case "label" if alias in ("phone", "phoneme"):
            return mostly(lambda value: _PHONE.fullmatch(value) and not _DEVICES.match(value), values)
        case "label" if alias in ("word", "digit"):
            return not mostly(lambda value: len(value.split()) > 3, values)
        case "speaker" if alias in ("actor", "subject", "participant", "patient"):
            flags = _YES_OR_NO | ({"0", "1"} if alias == "patient" else set())
            is_flag = {value.lower() for value in set(values) if value} <= flags
            return not is_flag and not mostly(lambda value: len(value.split()) > 3, values)
        case "start" | "end":
            return mostly(_TIME.fullmatch, values) or not any(values)
        case "split":
            return any(map(split_of, set(values)))
        case "text":
            is_other = mostly(lambda value: _TEXT_FILE.fullmatch(value) or value.startswith("["), values)
            is_count = alias in ("words", "wrd") and mostly(str.isdigit, values)
            return not (
                is_other or is_count or mostly(lambda value: value.lower() in ("true", "false"), values)
            )
        case "reference":
            return mostly(lambda value: is_audio_name(value) or finder.audio(value), values)
    return True


def _best(listing: Listing, standard: str, found: list[str]) -> str:
    columns = listing.columns
    exact = _named(found, [key(standard)])
    rivals = exact or (found if standard in ("label", "path") else found[:1])
    if any(columns[name] != columns[rivals[0]] for name in rivals):
        fix = "Name one with --label" if standard == "label" and not exact else f"Call only one {standard}"
        raise InputError(f"{listing.origin}: the {standard} could be in {listed(rivals)}. {fix}.")
    return standard if standard in rivals else rivals[0]


def _keep_only_segments(listing: Listing, renames: dict[str, str]) -> None:
    """A lone `onset` or `stop` is a time only if it tells apart the rows of one file."""
    columns = listing.columns
    times = [name for name, standard in renames.items() if standard in ("start", "end")]
    times += [name for name in _named(columns, ["offset"]) if mostly(_TIME.fullmatch, columns[name])]
    if len(times) != 1 or key(name := times[0]) not in _HALF_A_SEGMENT:
        return
    paths = next((columns[old] for old, new in renames.items() if new == "path"), [""] * len(listing))
    if all(paths) and len(set(zip(paths, columns[name], strict=True))) > len(set(paths)):
        return
    durations = _named(columns, ["duration"])
    if durations and key(name) == "onset":
        raise InputError(
            f"{listing.origin}: {quoted(name)} and {quoted(durations[0])} could be a segment of the "
            f"recording, or something else, such as a disease's. Call {quoted(name)} start if it is a time "
            "in the recording, and otherwise give it another name."
        )
    if durations and renames.get(name) != "end":
        return
    reason = "is no time in the recording without the segment's other end"
    if renames.pop(name, None):
        listing.notes.append(f"Column {quoted(name)} {reason}, so the clips are whole.")
    else:
        listing.set_aside(name, reason)
