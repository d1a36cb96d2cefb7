import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import InputError, read_log
from loopfit.io.text import read_text, write_text

ROWS = [[0.5 * i, 20 + i / 4, -1.5 * i] for i in range(40)]


def text(separator=",", point=".", header=("Time", "Temp °C", "Volts")):
    rows = [[str(cell).replace(".", point) for cell in row] for row in ROWS]
    return "".join(separator.join(row) + "\n" for row in [header, *rows])


FORMS = {
    "plain": text().encode(),
    "byte order mark": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "windows": text().replace("\n", "\r\n").encode("cp1252"),
    "decimal commas": text(";", ",").encode(),
    "spaces after commas": text(", ").encode(),
    "aligned": text("    ", header=("Time", "Temp_C", "Volts")).encode(),
    "quoted": ('"' + text('","').replace("\n", '"\n"')[:-1]).encode(),
    "title": ("Rig 4,,\n# run 2\n\n" + text()).encode(),
    "units": text().replace("Volts\n", "Volts\ns,°C,V\n").encode(),
    "cut last line": (text() + "20.0,3").encode(),
    "trailing separators": text().replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    (tmp_path / "run[1].csv").write_bytes(FORMS[form])
    (tmp_path / "run1.csv").write_text("a,b\n1,2\n")
    assert read_text(tmp_path / "run[1].csv").stack(("time", "temp_c", "volts")).tolist() == ROWS


def test_a_late_decimal_is_not_rounded(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + "1,2\n" * 50_000 + "0.4,2\n")
    assert read_text(tmp_path / "a.csv").numbers("a")[-1] == 0.4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows of numbers"),
        (b"x,u\n", "no rows of numbers"),
        (b"x,u\n1,2\n", "1 row"),
        (b"x,u\n1,2\nNaN,3\n4,5\n", "NaN in row 2"),
        (b"x,u\n1,2\n3,4\n5,6,7\n8,9\n1,2\n", "row 3 does not have 2 cells"),
        (b"x,u\n1,5,2,5\n3,5,4,5\n", "decimal commas"),
        (bytes(range(256)), "not a text file"),
    ],
)
def test_refusals(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_log(tmp_path / "a.csv", state="x", action="u")


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=20))
def test_written_numbers_come_back_exactly(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("log") / "a.csv"
    write_text(path, {"a": np.array(numbers), "b": np.arange(len(numbers))})
    assert read_text(path).numbers("a").tolist() == numbers
