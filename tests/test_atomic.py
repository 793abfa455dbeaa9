import os
import signal
import stat
import subprocess
import sys

import pytest

from quadlift.atomic import replacing
from quadlift.errors import FileError


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_permissions_and_is_dated_now(mode, tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    path.chmod(mode)
    os.utime(path, (0, 0))
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert path.stat().st_mtime > 1e9
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_read_only_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch(0o444)
    monkeypatch.setattr(os, "access", lambda *_: False)  # as for any user but root
    with pytest.raises(FileError, match="read-only"), replacing(tmp_path / "file"):
        pass


@pytest.mark.parametrize(
    ("name", "handler", "status"),
    [
        ("SIGTERM", "signal.SIG_DFL", -15),
        ("SIGHUP", "signal.SIG_DFL", -1),
        ("SIGTERM", "lambda *_: exit(7)", 7),
    ],
)
def test_a_signal_leaves_the_old_file_and_no_scratch(name, handler, status, tmp_path):
    (tmp_path / "file").write_text("old")
    script = (
        "import signal\n"
        "from quadlift.atomic import replacing\n"
        f"signal.signal(signal.{name}, {handler})\n"
        "with replacing('file') as scratch:\n"
        "    scratch.write_text('new')\n"
        f"    signal.raise_signal(signal.{name})\n"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == status
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
