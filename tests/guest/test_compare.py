"""`thpmon compare` under the policies and pools that a test may not set on the host."""
import pytest

from guest.inside import THP, VM, numbers
from guest.rig import Guest
from support.harness import MIB, run_json

pytestmark = pytest.mark.guests(Guest("6.12", extra=True))
POOL = VM / "nr_hugepages"


def compare(backings, *command):
    return run_json("compare", "--runs", 1, "--backing", backings, "--", *command)["results"]


@pytest.mark.parametrize("kind", ["dense", "advised"])
def test_base_has_no_huge_pages_under_always(settings, heap, kind):
    settings.write(THP / "enabled", "always")
    base, thp = compare("base,thp", "sh", "-c", f"{heap} {kind} 32; :")
    assert base["huge_ratio"] == 0 and base["counters"]["page_faults"] > 32 * MIB / 4096
    assert thp["huge_ratio"] > 0.8


def test_policy_never(settings, heap):
    settings.write(THP / "enabled", "never")
    base, thp = compare("base,thp", heap, "dense", 16)
    assert (base["status"], thp["status"], thp["huge_ratio"]) == ("ok", "skipped", 0)
    assert "policy is never" in thp["reason"] and "speedup" not in thp


def test_thp_does_not_pass_for_hugetlb_when_the_pool_is_empty(settings, heap):
    settings.write(THP / "enabled", "always")
    _, hugetlb = compare("base,hugetlb", heap, "dense", 16)
    assert (hugetlb["status"], hugetlb["huge_ratio"]) == ("skipped", 0)
    assert "is empty" in hugetlb["reason"] and "nr_hugepages" in hugetlb["reason"]


def test_a_program_that_insists_on_a_missing_pool_spoils_nothing():
    base, hugetlb = compare("base,hugetlb", "sh", "-c", "[ $THPMON_BACKING = base ]")
    assert (base["pairs"], hugetlb["status"]) == (1, "skipped") and "is empty" in hugetlb["reason"]


def test_a_pool(settings, heap):
    settings.write(POOL, 24)
    _, hugetlb = compare("base,hugetlb", heap, "dense", 32)
    assert hugetlb["huge_ratio"] > 0.9
    assert hugetlb["peak_memory_bytes"] >= 32 * MIB
    _, hugetlb = compare("base,hugetlb", heap, "dense", 64)
    assert hugetlb["status"] == "skipped" and "too small" in hugetlb["reason"]
    assert numbers("/proc/meminfo")["HugePages_Free"] == 24


def test_a_smaller_size(settings, heap):
    settings.write(THP / "enabled", "never")
    settings.write(THP / "hugepages-64kB/enabled", "always")
    base, small = compare("base,thp-64k", heap, "dense", 32)
    assert base["huge_ratio"] == 0 and small["huge_ratio"] > 0.8
