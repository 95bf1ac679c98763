import os
import stat

import pytest

from lanes import LanesError
from lanes.utils.files import check_destination, write_file

TABLE = "a,b\n" + "".join(f"{n * n},{n / 2}\n" for n in range(20))


@pytest.mark.parametrize(
    "command", ["train --save", "eliminate --save", "discover --save", "sweep --epochs 1 --out"]
)
def test_no_command_writes_over_its_own_data(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text(TABLE)
    done = cli(*command.split(), tmp_path / "mine.csv", "--data", "mine.csv")
    assert done.status == 2 and "would destroy the data" in done.err
    assert (tmp_path / "mine.csv").read_text() == TABLE


def test_an_empty_name_is_refused_rather_than_ignored(cli):
    done = cli("train", "--data", "max", "--epochs", 1, "--save", "")
    assert done.status == 2 and "Give a path" in done.err


@pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and modes")
def test_links_modes_and_pipes_are_not_replaced(tmp_path):
    file, link, pipe = (tmp_path / name for name in ("file", "link", "pipe"))
    file.write_bytes(b"old")
    file.chmod(0o600)
    link.symlink_to(file)
    write_file(check_destination(link), b"new")
    assert (link.is_symlink(), file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (True, b"new", 0o600)
    os.mkfifo(pipe)
    with pytest.raises(LanesError, match="no ordinary file"):
        check_destination(pipe)
