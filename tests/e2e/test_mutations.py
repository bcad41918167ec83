"""Every parser survives the same mutations of its seeds, each time. See tests/fuzz."""
import pytest

from harness import BUILD, program, skip
from harness.seeds import mutate, seeds, targets


@pytest.mark.parametrize("target", [name for name in targets() if name != "runtimes"])
def test_a_parser_survives_mutated_input(lab, target):
    if target == "fleet" and not (BUILD / "tests/fuzz/fleet").exists():
        skip("pmp was built without libcurl")
    rounds = 60 if target == "import" else 300  # It has many seeds, and large ones.
    mutate(lab, target, rounds, *seeds(target, lab.dir))


@pytest.mark.large
def test_the_go_table_reader_survives_mutated_input(lab):
    mutate(lab, "elf_names", 300, program("layers_go", flags="-ldflags=-s"))
