"""pmp report: one page about an incident."""
import html
import re

import pytest

from harness import ROOT, need, program, wait_for
from harness.browser import Browser
from harness.handmade import Handmade

HOSTILE = '</pre></title>"><img src=http://127.0.0.1:1/x onerror=alert(1)>&amp;'


def report(lab, *args):
    lab.pmp("report", *args, "-o", "incident.html")
    return (lab.dir / "incident.html").read_text()


def sections(page):
    """The text of each, by its id."""
    return {name: html.unescape(re.sub("<[^>]*>", "", body))
            for name, body in re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.S)}


def boxes(page):
    return [html.unescape(re.sub("<[^>]*>", "", box))
            for box in re.findall(r'<div class="box[^>]*>(.*?)</div>', page, re.S)]


def test_a_live_hang_gets_every_section_and_its_chain(lab):
    target = lab.start(program("held_lock"))
    with lab.watch(target.pid):
        wait_for(lambda: lab.pmp("stuck", "--threshold", 1, status=None).returncode in (1, 2)
                 and lab.recorded("update_table"))
    page = report(lab, "--threshold", 1)
    parts = sections(page)
    assert list(parts) == ["findings", "timeline", "top", "flame", "lines", "threads"]
    waiters, holder = boxes(page)
    assert "blocked" in waiters and "and 1 more" in waiters and "held_lock.c:8" in waiters
    assert "await_line" in holder
    assert "lock in update_table held_lock.c:8" in parts["timeline"]
    assert "pthread_mutex_lock(&table_lock);" in parts["lines"]
    assert "table_lock);" not in report(lab, "--threshold", 1, "--no-source")


def test_a_core_with_a_deadlock_is_drawn_as_a_cycle(lab):
    target = lab.start(program("crossed"))
    wait_for(lambda: "deadlock" in lab.pmp("stuck", target.pid, "--threshold", 1,
                                           status=None).stdout)
    lab.run(need("gcore"), "-o", "core", target.pid)
    page = report(lab, f"core.{target.pid}")
    assert f"core.{target.pid}" in page and "temporary recording" not in page
    assert '<div class="back">waits for mutex' in page
    assert sum("deadlock" in box for box in boxes(page)) >= 2
    assert "timeline" not in sections(page) and "threads" in sections(page)


def test_another_tools_dump_is_counted_in_threads(lab):
    parts = sections(report(lab, ROOT / "tests/data/dumps/gdb-full.txt"))
    assert "THREADS" in parts["top"] and "timeline" not in parts
    assert "findings" not in sections(report(lab, ROOT / "tests/data/dumps/folded.txt"))


def test_a_file_that_is_not_source_stays_out(lab):
    (lab.dir / "secrets").write_text("hunter2\n")
    with Handmade(lab.db, source=str(lab.dir / "secrets")) as db:
        db.watch(0, 10)
        db.sample(0, "main:1")
    assert "hunter2" in lab.pmp("source", "main").stdout
    assert "hunter2" not in report(lab, "--source-dir", lab.dir)


@pytest.mark.parametrize("args, advice", [(["-o", "x.pdf"], "is .html"),
                                          (["--locals"], "unknown option"),
                                          (["--threshold", "0"], "more than 0")])
def test_wrong_usage_is_explained(lab, args, advice):
    assert advice in lab.pmp("report", *args, status=2).stderr


@pytest.mark.large
def test_the_page_keeps_names_as_text_and_needs_no_network(lab):
    (lab.dir / "app.c").write_text(HOSTILE)
    with Handmade(lab.db, source=str(lab.dir / "app.c")) as db:
        db.watch(0, 20, name=HOSTILE)
        for when in (0, 10):
            db.sample(when, [HOSTILE.encode(), "main:1"], thread=HOSTILE)
            db.sample(when, "main:1")
    report(lab, "--source-dir", lab.dir)
    browser = Browser(lab)
    browser.open(lab.dir / "incident.html", width=400)
    for part in ("h1", "#lines", "#threads"):
        assert HOSTILE in browser.text(part)
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
    assert browser.evaluate("document.documentElement.scrollWidth") <= 400
    assert browser.requests == [(lab.dir / "incident.html").as_uri()] and not browser.problems

    flame = lab.dir / "flame.html"
    flame.write_text(browser.evaluate("document.querySelector('iframe').srcdoc"))
    assert flame.read_text() == lab.pmp("flame", "--source-dir", lab.dir).stdout
    browser.close()
