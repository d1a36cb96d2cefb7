import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import InputError, read_log
from loopfit.io.database import write_csv
from loopfit.io.read import read_tables

ROWS = [[0.5 * i, 20 + i / 4, -1.5 * i] for i in range(40)]


def read_text(path):
    return read_tables(path, ())[0]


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
    "old line ends": text().replace("\n", "\r").encode(),
    "mixed line ends": text().replace("\n", "\r\n", 9).encode(),
    "no last line end": text()[:-1].encode(),
    "power cut": text().encode() + bytes(300),
    "bars": text("|").encode(),
    "quoted decimal commas": ('"' + text('","', ",").replace("\n", '"\n"')[:-1]).encode(),
    "aligned, names with spaces": text("   ", header=("Time", "Temp (C)", "Volts")).encode(),
    "commented header": ("# " + text()).encode(),
    "wide comment": ("# a, b, c, d, e\n" + text()).encode(),
    "wide title": ("Rig 4, bench B, Monday, wet, cold\n" + text()).encode(),
    "settings": ("Rate,100\nGain,2,3\n2024\n" + text()).encode(),
    "units in brackets": text().replace("Volts\n", "Volts\n[s],[°C],[V]\n").encode(),
    "comment in the middle": text().replace("\n5.0,", '\n# 5" pipe, a, b, c, d\n5.0,').encode(),
    "statistics below": (text() + "Mean,24.9,-29.2\nMax,29.75,0\n").encode(),
    "R's row names": "".join(
        f'"{i}",' * (i > 0) + line for i, line in enumerate(text().splitlines(True))
    ).encode(),
    "a line of spaces": text().replace("\n5.0,", "\n   \n5.0,").encode(),
    "separator line": ("sep=;\n" + text(";")).encode(),
    "footer": (text() + "End of log\n,,\n,,\n").encode(),
    "text beside": text().replace("\n", ",note 1\n").encode(),
    "trailing separators on rows": text().replace("\n", ",\n").replace("s,", "s").encode(),
    "trailing separators": text().replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    (tmp_path / "run[1].csv").write_bytes(FORMS[form])
    (tmp_path / "run1.csv").write_text("a,b\n1,2\n")
    assert read_text(tmp_path / "run[1].csv").stack(("time", "temp_c", "volts")).tolist() == ROWS


@pytest.mark.parametrize(
    "row", ["5.0,2", ",,", "#5.0,22.5,-15.0", "Time,Temp °C,Volts", "5,2,1,5,2"]
)
def test_a_broken_row_is_named_and_its_neighbours_are_not_joined(tmp_path, row):
    (tmp_path / "a.csv").write_text(text(header=("n", "x", "u")).replace("5.0,22.5,-15.0", row))
    log = read_log(tmp_path / "a.csv", state="x", action="u")
    assert len(log) == 37
    assert np.all(log.next_states - log.states == 0.25)
    assert log.warnings[0].startswith("1 row(s)")
    assert log.warnings[0].endswith(": 11.")


def test_a_last_number_that_is_cut(tmp_path):
    (tmp_path / "a.csv").write_text("u,x\n" + "1,20.125\n" * 20 + "1,2")
    assert read_text(tmp_path / "a.csv").numbers("x").tolist() == [20.125] * 20


def test_no_header_and_columns_by_number(tmp_path):
    (tmp_path / "a.csv").write_text(text().partition("\n")[2])
    log = read_log(tmp_path / "a.csv", state="2", action="c3", time="1")
    assert (len(log), log.period, log.roles.state) == (39, 0.5, ("c2",))


def test_true_and_false(tmp_path):
    (tmp_path / "a.csv").write_text("x,u,done\n1,2,False\n2,3,TRUE\n3,4,false\n")
    assert read_text(tmp_path / "a.csv").numbers("done").tolist() == [0, 1, 0]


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
        (b"x,u\n" + b"1,2\n" * 30 + b"5,6,7\n" * 99, "more than 2 cells, from row 31"),
        (b"x\tu\n1.5\t2\n1,234\t3\n4.5\t5\n", "holds '1,234'"),
        (b'x,u\n1,2\n3,4\n5,"6\n7,8\n9,1\n2,3\n', "stray quote"),
        (b'x,u\n994,2\n"1,013",3\n990,5\n', "decimals or thousands"),
        (b"x;u\n994;2\n1.013;3\n990;5\n", "from 994 to 1.013"),
        (b"x,u\n1,2\n3,4\n5,6\nu,x\n7,8\n9,1\n2,3\n", "a second header"),
        (b"t,x,u\n0,1,2\nn/a,3,4\n2,5,6\n3,1,1\n", "row 2 of column 't' holds 'n/a'"),
        (b"x" + b",u" * 3000 + b"\n1" + b",2" * 3000, "2,000 columns"),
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
    write_csv(path, {"a": np.array(numbers), "b": np.arange(len(numbers))})
    assert read_text(path).numbers("a").tolist() == numbers


def test_the_named_columns_tell_the_header_from_odd_units(tmp_path):
    (tmp_path / "a.csv").write_text(text(header=("n", "x", "u\nticks", "furlongs", "PWM")))
    assert len(read_log(tmp_path / "a.csv", state="x", action="u")) == 39
