"""The recipes of contrib/workloads on hugetlb pages.

Emulating a database and a JVM takes minutes, so this runs only when named:

    pytest tests/guest/recipes.py
"""
import pytest

from guest.inside import VM, numbers
from guest.rig import Guest
from programs import run_recipe

pytestmark = pytest.mark.guests(Guest("6.12"))


@pytest.mark.parametrize("recipe, knobs, least", [
    ("numeric", {"KERNELS": "sort", "MIB": "16"}, 0.9),
    ("java", {"PROGRAMS": "compress", "MIB": "32"}, 0.2),
    ("postgres", {"THREADS": "1", "ROWS": "1000", "DURATION": "1"}, 0.2),
], ids=["numeric", "java", "postgres"])
def test_recipes_on_hugetlb(settings, recipe, knobs, least):
    settings.write(VM / "nr_hugepages", 100)
    [result] = run_recipe(recipe, knobs, "--backing", "hugetlb")
    print(f"{recipe}: huge_ratio {result.get('huge_ratio')}")
    assert result["status"] == "ok" and result["huge_ratio"] > least, result
    assert numbers("/proc/meminfo")["HugePages_Free"] == 100
