import io
import time

from equipoise.terminal import busy


def test_long_work_shows_its_name_on_a_terminal_only(monkeypatch):
    monkeypatch.setattr(busy, "_UNNOTICED", 0)
    monkeypatch.setenv("TERM", "xterm")
    for terminal in (True, False):
        monkeypatch.setattr("sys.stderr", stream := io.StringIO())
        stream.isatty = lambda terminal=terminal: terminal
        with busy.busy("reading") as doing:
            doing("weighting")
            deadline = time.monotonic() + (20 if terminal else 0.2)
            while "weighting" not in stream.getvalue() and time.monotonic() < deadline:
                time.sleep(0.01)
        assert ("weighting, " in stream.getvalue()) == terminal
