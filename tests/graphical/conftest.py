import pytest

from tightfit.core import threads


@pytest.fixture
def two_threads(monkeypatch):
    """Give the pool two threads, however many cores there are."""
    monkeypatch.setattr(threads, "_shared", shared := threads._Shared())
    shared.cores = 2
