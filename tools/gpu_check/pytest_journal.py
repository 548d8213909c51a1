"""A pytest plugin that records each test's outcome at once, and skips the tests that a stopped run has finished."""

import json
from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path, help="Append a line [test, outcome] to this file for each test.")
    parser.addoption("--finished", type=Path, help="Skip the tests in this JSON file.")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # xdist's controller hears of every test, even one that crashes its worker
        config.pluginmanager.register(_Journal(config.getoption("journal")))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    finished = json.loads(config.getoption("finished").read_text("utf-8"))
    items[:] = [item for item in items if item.nodeid not in finished]


class _Journal:
    def __init__(self, path: Path) -> None:
        self._path = path

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:  # pytest says why only at the end, which a stopped run never reaches
            print(f"\n{report.longreprtext}", flush=True)
        if report.when == "call" or not report.passed:
            with self._path.open("a", encoding="utf-8") as file:
                print(json.dumps([report.nodeid, report.outcome]), file=file)
