#!/usr/bin/python3
"""Writes N.db.gz and N.json for the format that the built pmpd writes. Never for a released one."""
import gzip
import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "e2e"))

from harness import ROOT, Lab, program  # noqa: E402
from harness.stuck import ask_until, watch_for  # noqa: E402
from recording import connect  # noqa: E402
from test_formats_released import FORMATS, answers  # noqa: E402

# The file is to say nothing about the machine that it came from.
ANONYMISE = """
    UPDATE run SET host = 'example';
    UPDATE process SET executable = '/usr/bin/indexd', cgroups = '/' || char(10);
    UPDATE module SET path = '/usr/bin/indexd' WHERE path LIKE '%/indexd';
    PRAGMA journal_mode = DELETE;
    VACUUM"""

with Lab() as lab:
    flags = f"-g -O2 -ffile-prefix-map={ROOT}=/src -fdebug-prefix-map={Path.cwd()}=/src"
    shutil.copy(program("hangs/sleeps", flags=flags), lab.dir / "indexd")
    target = lab.start("./indexd", "behind_spinner")
    with lab.watch(target.pid):
        watch_for(lab, 1)
        target.send()
        ask_until(lab, lambda answer: answer["status"] == 2 and all(
            finding["seconds"] > 4 for finding in answer["findings"]))
    with connect(lab) as db:
        db.executescript(ANONYMISE)
    [(version,)] = lab.sql("PRAGMA user_version")
    name = version if os.uname().machine == "x86_64" else f"{version}-{os.uname().machine}"
    (FORMATS / f"{name}.db.gz").write_bytes(gzip.compress(lab.db.read_bytes(), mtime=0))
    (FORMATS / f"{name}.json").write_text(json.dumps(answers(lab), indent=1) + "\n")
