"""Hands each test to a second pytest in its guest, and reports the outcome here. See rig.py."""
import contextlib
import json
import os
import sys

import pytest

from guest import inside
from guest.rig import Machine
from support.harness import SOURCE

SILENCE_SECONDS = 900
running = {}  # at most one machine, by its boot


def pytest_configure(config):
    config.addinivalue_line("markers", "guests(*guests): the guests that a test runs in")
    config.addinivalue_line("markers", "extra: its guest is one of the stage more_guests")


def pytest_generate_tests(metafunc):
    mark = metafunc.definition.get_closest_marker("guests")
    assert mark, f"{metafunc.definition.nodeid} needs a `guests` mark"
    metafunc.parametrize("guest", [pytest.param(guest, marks=[pytest.mark.extra] * guest.extra)
                                   for guest in mark.args], ids=str)


def boot_of(item):
    guest = item.callspec.params.get("guest") if hasattr(item, "callspec") else None
    return guest and (item.path, guest)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    first = {}
    for position, item in enumerate(items):
        first.setdefault(boot_of(item) or item, position)
    items.sort(key=lambda item: first[boot_of(item) or item])


def start(item):
    path, guest = boot_of(item)
    getattr(item.module, "prepare_on_host", lambda: None)()
    environment = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
    return Machine(guest, [sys.executable, "-B", "-m", "pytest", "-p", "guest.agent", "-qq",
                           "--tb=short", "--capture=fd", str(path)],
                   {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(SOURCE / "tests"),
                    **environment})


def boot_machine(item):
    """The emulator can miss the kernel's patching of its own code, which then ends in "int3"."""
    for last in (False, False, True):
        machine = running[boot_of(item)] = start(item)
        try:
            return machine.receive(SILENCE_SECONDS)
        except EOFError:
            if last or "Oops: int3" not in (machine.work / "console").read_text(errors="replace"):
                raise
            machine.stop()


def run_in_guest(item):
    boot = boot_of(item)
    try:
        if boot not in running:
            boot_machine(item)
        running[boot].send(item.nodeid)
        return [item.config.hook.pytest_report_from_serializable(config=item.config, data=data)
                for data in json.loads(running[boot].receive(SILENCE_SECONDS))]
    except Exception as error:
        console = running.pop(boot).stop() if boot in running else ""
        return [pytest.TestReport(item.nodeid, item.location, {}, "failed",
                                  f"{error!r}\n{console}", "call")]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if inside.IN_GUEST or not boot_of(item):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in run_in_guest(item):
        if isinstance(report.longrepr, list):  # a skip's place and reason, after JSON
            report.longrepr = tuple(report.longrepr)
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    if not nextitem or boot_of(nextitem) != boot_of(item):
        pytest_sessionfinish()
    return True


def pytest_sessionfinish():
    while running:
        running.popitem()[1].stop()


@pytest.fixture(autouse=True)
def only_in_a_guest(guest):
    """`guest` is the Guest that the test runs in."""
    assert inside.IN_GUEST


@pytest.fixture
def settings():
    """settings.write(path, value) changes a kernel setting until the test ends."""
    with inside.Settings() as changed:
        yield changed


@pytest.fixture
def cgroup():
    """cgroup(path, {file: value}) makes a Cgroup, which is emptied and removed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(inside.Cgroup(*arguments))


@pytest.fixture
def workload(settings, cgroup):
    """workload(recipe, ...) starts a Workload. It ends before the two fixtures above do."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            inside.Workload(*arguments, **options))
