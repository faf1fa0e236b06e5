import signal

import pytest

from programs import build_heap
from support.harness import SOURCE


def pytest_configure():
    """Under nohup or a script's &, programs would inherit signals as ignored. A handler that does
    nothing is not inherited."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def hosts():
    """Captures of real hosts, which are kept outside the repository."""
    directory = SOURCE.parent / "shared" / "hosts"
    if not directory.is_dir():
        pytest.skip(f"no captured hosts in {directory}")
    return directory


@pytest.fixture(scope="session")
def heap(tmp_path_factory):
    return build_heap(tmp_path_factory.mktemp("heap"))
