"""No part of the source includes itself by way of another."""
import collections
import graphlib
import re
from pathlib import Path

import pytest

from harness import ROOT

PARTS = {"folder": lambda path: path.parent, "module": lambda path: path.with_suffix("")}


def find_cycle(root, part_of):
    """A module is NAME.c with its NAME.h. A folder is apart from the folders within it."""
    uses = collections.defaultdict(set)
    for top in "cli", "common", "daemon":
        for path in sorted((root / top).rglob("*.[ch]")):
            user = part_of(path.relative_to(root))
            for header in re.findall(r'^#\s*include "(.*)"', path.read_text(), re.M):
                uses[user] |= {part_of(Path(header))} - {user}
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return " includes ".join(map(str, reversed(error.args[1])))
    return None


@pytest.mark.parametrize("part", PARTS)
def test_there_is_no_cycle(part):
    assert find_cycle(ROOT, PARTS[part]) is None


@pytest.mark.parametrize("part", PARTS)
def test_a_cycle_would_be_found(tmp_path, part):
    for name, other in ("a", "b"), ("b", "c"), ("c", "a"):
        (tmp_path / "cli" / name).mkdir(parents=True)
        (tmp_path / "cli" / name / "x.c").write_text(f'#include "cli/{other}/x.h"\n')
    assert find_cycle(tmp_path, PARTS[part]).count("includes") == 3
