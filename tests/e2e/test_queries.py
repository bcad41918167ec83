"""Which process, and which of its titles, a report is about."""
from harness.handmade import Handmade, at, micros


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
