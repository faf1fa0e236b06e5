import pytest

from support.harness import SOURCE


@pytest.fixture(scope="session")
def hosts():
    """Captures of real hosts, which are kept outside the repository."""
    directory = SOURCE.parent / "shared" / "hosts"
    if not directory.is_dir():
        pytest.skip(f"no captured hosts in {directory}")
    return directory
