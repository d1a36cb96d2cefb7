import pytest

from loopfit import InputError
from loopfit.files import check_output, replacing


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")

    def write_half():
        with replacing(path) as scratch:
            scratch.write_text("ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_known_by_any_name(tmp_path, link):
    log, alias = tmp_path / "log.csv", tmp_path / "alias"
    log.touch()
    getattr(alias, link)(log)
    with pytest.raises(InputError, match="is an input"):
        check_output(alias, [log])


@pytest.mark.parametrize("name", [".", "missing/a", "x" * 300])
def test_unwritable_paths(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        check_output(tmp_path / name)
