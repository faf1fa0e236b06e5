from pathlib import Path

import pytest

POLICY = Path("/sys/kernel/mm/transparent_hugepage/enabled")
under_madvise = pytest.mark.skipif(not POLICY.exists() or "[madvise]" not in POLICY.read_text(),
                                   reason="needs the THP policy madvise; guests cover the others")
