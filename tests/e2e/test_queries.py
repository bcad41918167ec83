"""Which process, and which of its titles, a report is about."""
import shutil

from harness import program, wait_for
from harness.handmade import Handmade, at, micros
from recording import watched


def test_a_process_is_shown_with_the_title_that_it_had_at_the_time(lab):
    with Handmade(lab.db) as db:
        db.watch(0, 30, name="postgres", command="postgres: startup")
        for when, title in (1, "postgres: checkpointer"), (21, "postgres: walwriter"):
            db.row("title", process=db.process, at_us=micros(when), text=title)
        for when in 0, 10, 20:
            db.sample(when, "main")
    assert [lab.json("top", "--by", "process", "--until", at(until))["rows"][0]["command"]
            for until in (1, 20, 30)] == [
        "postgres: startup", "postgres: checkpointer", "postgres: walwriter"]
    assert lab.json("status")["processes"][0]["command"] == "postgres: walwriter"


def test_a_pidfile_selects_every_process_that_was_recorded_through_it(lab):
    def start(name):
        process = lab.start(shutil.copy(program("split"), lab.dir / name))
        (lab.dir / "app.pid").write_text(f"{process.pid}\n")
        return process

    def recorded_us(process):
        """From the start of its watch to the end of the last bucket in which it has time."""
        [(length_us,)] = lab.sql(
            "SELECT ifnull(max(pmp_samples.until_us) - min(pmp_coverage.since_us), 0) FROM"
            " pmp_samples JOIN pmp_coverage USING(pid) WHERE pid = ? AND wall_seconds", process.pid)
        return length_us
    bystander, old = start("bystander"), start("release1")
    with lab.watch("--pidfile", "app.pid", bystander.pid):
        wait_for(lambda: old.pid in watched(lab))
        baseline_us = wait_for(lambda: recorded_us(old))
        old.stop()
        new = start("release2")
        # A baseline is only as long as the window.
        wait_for(lambda: recorded_us(new) >= baseline_us)
    (lab.dir / "run").symlink_to(".")
    pidfile = "--pidfile", lab.dir / "run/app.pid"
    assert {row["pid"] for row in lab.json("status", *pidfile)["processes"]} == {old.pid, new.pid}
    [(restart_us,)] = lab.sql("SELECT since_us FROM pmp_coverage WHERE pid = ?", new.pid)
    [(first_us,)] = lab.sql("SELECT since_us FROM pmp_coverage WHERE pid = ?", old.pid)
    rows = lab.json("diff", *pidfile, "--by", "process", "--since", f"@{restart_us / 1e6:.6f}",
                    "--baseline", f"@{first_us / 1e6:.6f}")["rows"]
    assert {row["name"] for row in rows if row["before_seconds"]} >= {"release1"}
    assert {row["name"] for row in rows if row["after_seconds"]} >= {"release2"}
    assert "bystander" not in {row["name"] for row in rows}
