"""The pytest plugin in a guest: reads names of tests, and answers each with its reports."""
import json
import os

import pytest

reports = []


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests():
    """Keeps the serial line for itself, before pytest begins to capture."""
    global requests, answers
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    yield


def pytest_runtest_logreport(report):
    reports.append(report)


def pytest_runtestloop(session):
    if session.testsfailed:
        raise session.Interrupted("the module cannot be imported in the guest")
    config, items = session.config, {item.nodeid: item for item in session.items}
    print("ready", file=answers, flush=True)
    for line in requests:
        item = items[line.removesuffix("\n")]
        # With the module as the next item, its fixtures last as long as the boot.
        config.hook.pytest_runtest_protocol(item=item, nextitem=item.getparent(pytest.Module))
        data = [config.hook.pytest_report_to_serializable(config=config, report=report)
                for report in reports]
        print(json.dumps(data), file=answers, flush=True)
        reports.clear()
    return True
