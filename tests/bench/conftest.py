import os
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tools"))


@pytest.fixture(scope="session")
def compare():
    """tools/compare, as a module."""
    loader = SourceFileLoader("compare", str(ROOT / "tools" / "compare"))
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__file__ = loader.path
    loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def bench():
    return Path(os.environ.get("FANWIRE_BENCH", ROOT / "build" / "fanwire-bench"))
