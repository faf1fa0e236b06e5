import pytest

from programs import build_heap
from support.harness import SOURCE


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
