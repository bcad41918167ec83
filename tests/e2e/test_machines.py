"""What pmp wrote on x86-64 is read on aarch64, and the reverse.

The recordings of both are in tests/formats. The other pmp is the one that ./bootstrap arm64 built.
"""
import json

import pytest

from harness import BUILD, need, skip
from harness.clickhouse import start_clickhouse
from test_formats_released import FIXTURES, unpack

pytestmark = pytest.mark.large
WALL = "--mode", "wall"


@pytest.fixture
def pmps(lab):
    if not (BUILD / "arm64/pmp").exists():
        skip("no pmp for arm64: run ./bootstrap arm64")
    return [lab.pmp_path], [need("qemu-aarch64"), BUILD / "arm64/pmp"]


def seconds(lab, pmp, *source):
    rows = json.loads(lab.run(*pmp, "top", *WALL, "-n", 0, "--json", *source).stdout)["rows"]
    return {row["function"]: row["total_seconds"] for row in rows}


@pytest.mark.parametrize("fixture", FIXTURES)
def test_an_export_is_read_on_the_other_machine(lab, pmps, fixture):
    expected = unpack(fixture, lab.db)["seconds"]
    for writer, reader in pmps, pmps[::-1]:
        lab.run(*writer, "export", "indexd", "-o", "copy.db")
        assert seconds(lab, reader, "--db", "copy.db") == expected


@pytest.mark.parametrize("fixture", FIXTURES)
def test_both_write_other_tools_formats_alike(lab, pmps, fixture):
    unpack(fixture, lab.db)
    for form in "pprof", "folded", "speedscope", "csv":
        here, there = (lab.run(*pmp, "export", "indexd", *WALL, "--format", form, text=False).stdout
                       for pmp in pmps)
        assert here and here == there, form


@pytest.mark.parametrize("order", [1, -1])
def test_a_push_is_read_on_the_other_machine_and_not_counted_twice(lab, pmps, order):
    writer, reader = pmps[::order]
    lab.env["no_proxy"] = "127.0.0.1"
    [server] = start_clickhouse(lab, 1)
    for fixture in FIXTURES:
        database = lab.dir / f"{fixture}.db"
        expected = unpack(fixture, database)
        for pmp in writer, reader:
            lab.run(*pmp, "push", "--db", database, "--to", server.url, "--host", fixture)
            source = "indexd", "--from", server.url, "--host", fixture
            assert seconds(lab, reader, *source) == pytest.approx(expected["seconds"], abs=2e-3)
