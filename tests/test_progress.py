from itertools import count
from types import SimpleNamespace

from cxrcap.support.progress import progress


def test_a_log_gets_a_line_now_and_then_with_the_time_left(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=count(step=10).__next__)
    monkeypatch.setattr("cxrcap.support.progress.time", clock)
    names = [f"Doe^Jane {number}" for number in range(6)]
    assert list(progress(names, "Drafting", done=4)) == names
    printed = capsys.readouterr()
    assert not printed.out
    assert printed.err.splitlines() == [
        "Drafting: 5/10 films, 00:10 so far, 00:50 left",
        "Drafting: 9/10 films, 00:50 so far, 00:10 left",
        "Drafting: 10/10 films, 01:00 so far, 00:00 left",
    ]


def test_a_terminal_gets_a_bar(monkeypatch, capsys):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "".join(progress(iter("abc"), "Drafting", 3)) == "abc"
    assert "Drafting: 100%" in capsys.readouterr().err
