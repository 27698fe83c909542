import sys

import pytest

from fedsurv.cli import main
from fedsurv_client.privacy import ledger
from tests.privacy.federation import Federation


@pytest.fixture(autouse=True)
def seeded_gap(monkeypatch):
    """A gap's random name keys its noise, so tests that measure it would differ from run to run."""
    monkeypatch.setattr(ledger, "NOTE_GAP", ledger.NOTE_GAP.replace("randomblob(16)", "zeroblob(16)"))


@pytest.fixture
def sites(tmp_path):
    return Federation(tmp_path)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line, checks its exit status, and returns all that it printed."""

    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["fedsurv", *map(str, words)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer replaces it.
        with pytest.raises(SystemExit) as stop:
            main()
        printed = "".join(capsys.readouterr())
        assert stop.value.code == status, printed
        return printed

    return run
