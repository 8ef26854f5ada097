"""Servers that Debian lacks, which "make test-all" takes from conda-forge."""

import pytest
from clients.monitor import BUILD


def from_conda(name):
    if not (path := BUILD / "tests/conda/bin" / name).exists():
        pytest.skip(f"{name} comes from conda-forge, which needs micromamba on PATH")
    return path
