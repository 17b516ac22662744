"""audformat databases: `db.yaml` beside tables called `db.NAME.csv` or `db.NAME.parquet`."""

from pathlib import Path

from protovox.corpus.columns import as_text, find_column
from protovox.corpus.listing import Listing, columns_of
from protovox.corpus.manifests.delimited import read_delimited
from protovox.corpus.manifests.read import read_manifest
from protovox.corpus.names import SPLITS, STANDARD, key
from protovox.errors import InputError
from protovox.text import listed, quoted

Table = list[dict[str, str]]


def is_audformat_table(path: Path) -> bool:
    return (
        path.name.startswith("db.")
        and path.suffix in (".csv", ".parquet")
        and path.with_name("db.yaml").exists()
    )


def read_audformat(folder: Path, label: str | None, only: Path | None = None) -> Listing:
    """The clips of the labelled tables, or of `only`, with what the others say of files and speakers."""
    files = {path.stem: path for path in sorted(folder.glob("db.*")) if is_audformat_table(path)}
    tables = {name: rows for name, path in files.items() if (rows := _read(path))}
    of_files = {name: rows for name, rows in tables.items() if "file" in rows[0]}
    if not of_files or (only and only.stem not in of_files):
        raise InputError(
            f"{only or folder} has no audformat table of files as CSV or Parquet. Pickled ones can run code, "
            'and are never loaded: save them with db.save(folder, storage_format="csv").'
        )
    labelled = [name for name, rows in of_files.items() if _label_column(rows[0], label)]
    main = [only.stem] if only else labelled or list(of_files)
    clips: dict[tuple[str, ...], dict[str, str]] = {}
    for name in main:
        split = next((SPLITS[word] for word in name.split(".") if word in SPLITS), None)
        column = _label_column(of_files[name][0], label)
        for row in of_files[name]:
            clip = clips.setdefault((row["file"], row.get("start", ""), row.get("end", "")), {})
            if column and row[column] and clip.get(column, row[column]) != row[column]:
                raise InputError(
                    f"The tables of {folder} disagree on the {column} of {quoted(row['file'])}. "
                    f"Give one of them as the corpus: {listed(files[table].name for table in main)}."
                )
            _join(clip, {**row, "split": split} if split else row)
    # Tables of whole files come first: they name the speakers that the remaining tables describe.
    for name in sorted(tables.keys() - set(main), key=lambda name: (name not in of_files, name)):
        index = next(iter(tables[name][0]))
        if "start" not in tables[name][0]:
            by_index = {row[index]: row for row in tables[name]}
            for clip in clips.values():
                _join(clip, by_index.get(clip.get(index, ""), {}))
    return Listing(
        str(only or folder), folder, columns_of(clips.values()), notes=["Recognised audformat tables."]
    )


def _read(path: Path) -> Table:
    listing = read_delimited(path, header_first=True) if path.suffix == ".csv" else read_manifest(path)
    names = list(listing.columns)
    return [
        dict(zip(names, map(as_text, row), strict=True))
        for row in zip(*listing.columns.values(), strict=True)
    ]


def _label_column(row: dict[str, str], label: str | None) -> str | None:
    chosen = find_column(row, label) if label else None
    return chosen or next((name for name in row if not label and STANDARD.get(key(name)) == "label"), None)


def _join(clip: dict[str, str], row: dict[str, str]) -> None:
    clip.update({name: value for name, value in row.items() if value and name not in clip})
