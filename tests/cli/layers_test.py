"""Dependencies point one way, as docs/architecture.md lists them."""

import re

import pytest
from harness import ROOT

# Each folder may include those after it.
LAYERS = {
    "drivers": "host capi metrics cascade relay gateway remote link out feed port".split(),
    "engine": "client stream replay fanout ring journal base include".split(),
}


def included(folder):
    """The folders that its sources include from. The public headers are "fanwire"."""
    sources = (path for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp", ".h"))
    pattern = re.compile(r'^#include "([^"/]+)/', re.MULTILINE)
    return {name for path in sources for name in pattern.findall(path.read_text())}


@pytest.mark.parametrize("part", LAYERS)
def test_a_folder_includes_only_those_below_it(part):
    order = LAYERS[part]
    assert {path.name for path in (ROOT / part).iterdir() if path.is_dir()} == set(order)
    for index, name in enumerate(order):
        assert included(ROOT / part / name) <= {"fanwire", "base", *order[index:]}, name


def test_no_public_header_needs_base():
    for folder in (ROOT / "engine/include", *ROOT.glob("drivers/*/include")):
        assert included(folder) <= {"fanwire"}, folder


def test_tools_use_only_the_engines_public_headers_and_base():
    used = included(ROOT / "tools")
    assert "fanwire" in used and used & set(LAYERS["engine"]) <= {"base"}
