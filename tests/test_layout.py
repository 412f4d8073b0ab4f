"""The shape of the three packages."""

import ast
import re
import sys

import pytest

from tests.support.replica import CHECKOUT


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("client", {"mintaskd", "asyncssh"}),
        ("daemon", {"mintask", "wcmatch"}),
        ("shared", {"mintask", "mintaskd", "asyncssh", "wcmatch"}),
    ],
)
def test_a_package_keeps_to_its_side(folder, forbidden):
    imported = {name for path in (CHECKOUT / folder).rglob("*.py") for name in imports_of(path)}
    assert "mintask_shared" in imported
    assert not imported & forbidden


@pytest.mark.parametrize("script", ["daemon/mintaskd/box/guest.py", "client/mintask/proxy.py"])
def test_a_standalone_script_needs_only_the_standard_library(script):
    assert set(imports_of(CHECKOUT / script)) <= sys.stdlib_module_names


def test_only_one_module_makes_a_source():
    files = (CHECKOUT / "daemon").rglob("*.py")
    assert [
        path.name for path in files if re.search(r"(?<!class )\bSource\(", path.read_text())
    ] == ["sources.py"]


def test_the_manual_names_only_tests_and_pages_that_exist():
    tests = "".join(path.read_text() for path in (CHECKOUT / "tests").rglob("test_*.py"))
    named = []
    for page in (CHECKOUT / "README.md", *(CHECKOUT / "docs").rglob("*.md")):
        named += re.findall(r"`(test_\w+)`", page.read_text())
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"
    assert named
    assert [name for name in named if f"def {name}(" not in tests] == []
