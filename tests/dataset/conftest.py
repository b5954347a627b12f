from concurrent.futures import ThreadPoolExecutor

import pytest

from paintflow_core.dataset import crew


@pytest.fixture
def in_process(monkeypatch):
    """Threads in place of the painters' processes, which take seconds to start."""
    monkeypatch.setattr(crew, "ProcessPoolExecutor", lambda workers, *_: ThreadPoolExecutor(workers))
