"""Fixtures. harness/__init__.py is the guide."""
import pytest

from harness import Lab, need_perf, need_root, ordinary_user


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def user_lab():
    with Lab(ordinary_user()) as lab:
        yield lab


@pytest.fixture(params=["root", "user"])
def any_lab(request):
    if request.param == "root":
        need_root()
    with Lab(ordinary_user() if request.param == "user" else None) as lab:
        yield lab


@pytest.fixture(params=["auto", "ptrace"])
def route(request):
    if request.param != "ptrace":
        name = next(n for n in ("any_lab", "user_lab", "lab") if n in request.fixturenames)
        need_perf(request.getfixturevalue(name))
    return request.param
