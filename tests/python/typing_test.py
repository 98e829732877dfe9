"""The stub of the native module, which mypy trusts, against the module itself."""

import ast
from pathlib import Path

from fanwire import _native


def test_all_that_the_stub_declares_exists():
    def check(node, owner):
        for member in node.body:
            name = member.target.id if isinstance(member, ast.AnnAssign) else None
            if name := getattr(member, "name", name):
                assert hasattr(owner, name), f"{owner} lacks {name}"
            if isinstance(member, ast.ClassDef):
                check(member, getattr(owner, name))

    check(ast.parse(Path(_native.__file__).with_name("_native.pyi").read_text()), _native)
