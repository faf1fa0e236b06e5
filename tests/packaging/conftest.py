import shutil

import pytest

from support.harness import SOURCE
from support.packaging_steps import step


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """What a `git clone` elsewhere would hold if all changes were committed, configured."""
    directory = tmp_path_factory.mktemp("clone")
    for name in step("git", "ls-files", "--cached", "--others", "--exclude-standard",
                     cwd=SOURCE).splitlines():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / name, directory / name, follow_symlinks=False)
    step("autoreconf", "--install", cwd=directory)
    (directory / "build").mkdir()
    step("../configure", "--quiet", cwd=directory / "build")
    return directory


@pytest.fixture(scope="session")
def tarball(clone):
    step("make", "dist", cwd=clone / "build")
    return next((clone / "build").glob("thpmon-*.tar.gz"))
