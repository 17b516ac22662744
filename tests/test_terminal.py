from rich.cells import cell_len

from protovox.terminal import paragraph, table


def test_a_table_with_wide_and_long_names_stays_aligned_within_80_columns():
    lines = table([["怒り" * 40, "1.00"], ["run/" * 30 + "50k", "0.5"], ["a", "12.25"]])
    assert [cell_len(line) for line in lines] == [80, 80, 80]
    assert lines[1].endswith("run/50k    0.5")


def test_text_is_wrapped_whole_and_cannot_steer_the_terminal():
    text = "[bold]" + "怒り" * 50 + " \x1b[2J " + "word " * 30
    lines = paragraph(text, "  ! ")
    assert max(map(cell_len, lines)) <= 80
    assert "".join("".join(lines).split()) == "!" + "".join(text.replace("\x1b", "\\x1b").split())
