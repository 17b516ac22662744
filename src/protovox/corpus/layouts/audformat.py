"""audformat databases: `db.yaml` beside tables called `db.NAME.csv` or `db.NAME.parquet`."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from protovox.corpus.columns import as_text, find_column
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.manifests.delimited import read_delimited
from protovox.corpus.manifests.read import read_manifest
from protovox.corpus.names import SPLITS, STANDARD, key
from protovox.corpus.times import parse_time
from protovox.errors import InputError
from protovox.text import listed, quoted

Row = dict[str, str]
Table = list[Row]
Segment = tuple[str, float, float]  # the file, the start and the end; a whole file lasts from 0 to infinity

_INDEX = ("file", "start", "end")
# EmoDB 2.0 repeats each of its tables for the laryngograph, as in `laryngo.emotion`.
_NOT_SPEECH = re.compile(r"(^|[._-])(laryngo\w*|egg|electroglotto\w*)($|[._-])", re.IGNORECASE)


@dataclass(frozen=True)
class _Header:
    """What `db.yaml` says. All its values are text."""

    entries: dict[str, Any]

    def get(self, *keys: Any) -> Any:
        found: Any = self.entries
        for name in keys:
            found = found.get(name) if isinstance(found, dict) else None
        return found

    def split(self, table: str) -> str:
        stated = self.get("splits", self.get("tables", table, "split_id"), "type")
        return next((SPLITS[word] for word in [stated, *table.split(".")] if word in SPLITS), "")


def is_audformat_table(path: Path) -> bool:
    """Tell whether a file is one of a database's tables, in a format that is read."""
    return (
        path.name.startswith("db.")
        and path.suffix in (".csv", ".parquet")
        and path.with_name("db.yaml").exists()
    )


def read_audformat(folder: Path, label: str | None, only: Path | None = None) -> Listing:
    """Read the clips of the labelled tables, or of `only`, with what the other tables say of them."""
    header, notes = _read_header(folder / "db.yaml"), ["Recognised audformat tables."]
    files = {_table_id(path): path for path in sorted(folder.glob("db.*")) if is_audformat_table(path)}
    if pickled := sorted({_table_id(path) for path in folder.glob("db.*.pkl")} - files.keys()):
        notes.append(f"Passed over the tables {listed(pickled)}, which are only there as pickles.")
    if not only and 0 < len(signals := list(filter(_NOT_SPEECH.search, files))) < len(files):
        files = {name: path for name, path in files.items() if name not in signals}
        notes.append(f"Passed over the tables of laryngograph signals: {listed(signals, 3)}.")
    tables = {name: rows for name, path in files.items() if (rows := _read(path))}
    misc = {name: rows for name, rows in tables.items() if "file" not in rows[0]}
    of_files = {name: _with_labels(name, tables[name], header, misc) for name in tables if name not in misc}
    if not of_files or (only and _table_id(only) not in of_files):
        raise InputError(
            f"{only or folder} has no audformat table of files as CSV or Parquet. Pickled ones can run code, "
            'and are never loaded: save them with db.save(folder, storage_format="csv").'
        )
    main = [_table_id(only)] if only else _main_tables(of_files, label)
    clips: dict[Segment, Row] = {}
    for name in main:
        column, split = _label_column(of_files[name][0], label), header.split(name)
        for row in of_files[name]:
            clip = clips.setdefault(_segment(row), {})
            if column and row.get(column) and clip.get(column, row[column]) != row[column]:
                raise InputError(
                    f"The tables of {folder} disagree on the {column} of {quoted(row['file'])}. "
                    f"Give one of them as the corpus: {listed(files[table].name for table in main)}."
                )
            _join(clip, row | {"split": split} if split else row)
    for name in sorted(of_files.keys() - set(main)):
        _join_table(clips, of_files[name])
    for name, rows in sorted(
        misc.items()
    ):  # those that no scheme names still describe a column of their name
        if not any(header.get("schemes", scheme, "labels") == name for scheme in header.get("schemes") or ()):
            _join_misc(
                list(clips.values()),
                rows,
                list(header.get("misc_tables", name, "levels") or list(rows[0])[:1]),
            )
    return Listing(str(only or folder), folder, columns_of(clips.values()), notes=notes)


def _table_id(path: Path) -> str:
    return path.stem.removeprefix("db.")


def _read_header(path: Path) -> _Header:
    import yaml

    try:
        # This loader builds only text, lists and mappings, whatever tags the file has.
        return _Header(yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or {})
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML. Save the database again. {error}") from error


def _read(path: Path) -> Table:
    listing = read_delimited(path, header_first=True) if path.suffix == ".csv" else read_manifest(path)
    names = list(listing.columns)
    return [
        dict(zip(names, map(as_text, row), strict=True))
        for row in zip(*listing.columns.values(), strict=True)
    ]


def _with_labels(table: str, rows: Table, header: _Header, misc: dict[str, Table]) -> Table:
    """Add what each column's scheme says about its values, be it in the header or in a misc table."""
    for column in list(rows[0]):
        scheme = header.get("tables", table, "columns", column, "scheme_id")
        labels = header.get("schemes", scheme, "labels")
        if isinstance(labels, str) and labels in misc:
            index, *others = misc[labels][0]
            labels = {row[index]: {name: row[name] for name in others} for row in misc[labels]}
        if isinstance(labels, dict):
            is_code = header.get("schemes", scheme, "dtype") == "int"
            meanings = {value: _meaning(column, value, said, is_code) for value, said in labels.items()}
            added = {name: "" for meaning in meanings.values() for name in meaning}
            rows = [added | row | _own_first(row, column, meanings.get(row[column], {})) for row in rows]
    return rows


def _meaning(column: str, value: str, said: Any, is_code: bool) -> Row:
    """Turn what a scheme says about one value into columns."""
    standard = STANDARD.get(key(column))
    if isinstance(said, dict):
        prefix = "" if standard == "speaker" else f"{column}."
        return {
            prefix + name: cell for name, cell in said.items() if isinstance(cell, str) and cell != "null"
        }
    if not isinstance(said, str) or said in ("", "null"):
        return {}
    if standard == "text":
        return {column: said, "sentence": value}
    return {column: said} if is_code and standard in ("label", "sex") else {}


def _own_first(row: Row, column: str, meaning: Row) -> Row:
    return {name: cell for name, cell in meaning.items() if name == column or not row.get(name)}


def _main_tables(tables: dict[str, Table], label: str | None) -> list[str]:
    """Choose the tables whose rows are the clips: the labelled ones, else the segmented ones, else all."""
    labelled = [name for name, rows in tables.items() if _label_column(rows[0], label)]
    return labelled or [name for name, rows in tables.items() if "start" in rows[0]] or list(tables)


def _label_column(row: Row, label: str | None) -> str | None:
    chosen = find_column(row, label) if label else None
    return chosen or next((name for name in row if not label and STANDARD.get(key(name)) == "label"), None)


def _segment(row: Row) -> Segment:
    end = parse_time(row.get("end", ""))
    return row["file"], round(parse_time(row.get("start", "")) or 0, 6), round(end, 6) if end else math.inf


def _join_table(clips: dict[Segment, Row], rows: Table) -> None:
    """A clip takes all that is said of its own segment or its whole file. Other segments give its speaker."""
    said = {_segment(row): {name: row[name] for name in row if name not in _INDEX} for row in rows}
    of_speaker = [name for name in rows[0] if STANDARD.get(key(name)) in ("speaker", "sex")]
    by_file: dict[str, list[Segment]] = {}
    for segment in said if of_speaker else ():
        by_file.setdefault(segment[0], []).append(segment)
    for own, clip in clips.items():
        if row := said.get(own) or said.get((own[0], 0, math.inf)):
            _join(clip, row)
        elif turns := [said[other] for other in by_file.get(own[0], ()) if _overlap(own, other)]:
            _join(clip, {name: turns[0][name] for name in of_speaker if len({t[name] for t in turns}) == 1})


def _overlap(one: Segment, other: Segment) -> bool:
    """Tell whether two segments of a file share at least half of the shorter one."""
    shared = min(one[2], other[2]) - max(one[1], other[1])
    return 2 * shared >= min(one[2] - one[1], other[2] - other[1])


def _join_misc(clips: list[Row], rows: Table, levels: list[str]) -> None:
    by_index = {tuple(row.get(level, "") for level in levels): row for row in rows}
    for clip in clips:
        _join(clip, by_index.get(tuple(clip.get(level, "") for level in levels), {}))


def _join(clip: Row, row: Row) -> None:
    clip.update({name: value for name, value in row.items() if value and name not in clip})
