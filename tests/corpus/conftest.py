import pytest


@pytest.fixture
def tree(tmp_path):
    """Makes files below a new folder: names alone for empty ones, as reading a corpus opens no audio."""

    def make(root, *names):
        for entry in names:
            name, text = entry if isinstance(entry, tuple) else (entry, "")
            path = tmp_path / root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.mkdir() if name.endswith("/") else path.write_text(text, encoding="utf-8")
        return tmp_path / root

    return make
