"""pmp flame: the page in headless Chromium, used with mouse and keys, and the SVG."""
import csv
import json
import os
import random
import sys
import time
from xml.etree import ElementTree

import pytest

from formats import (HOSTILE, assert_plain, folded, import_hostile_names, import_text,
                     record_shop)
from harness import Lab, wait_for
from harness.browser import Browser
from harness.handmade import Handmade

ROW = 19
STACKS = "main;parse;copy 600\nmain;reply;copy 100\nmain;reply;send 300\n"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def chromium():
    with Lab() as lab:
        browser = Browser(lab)
        yield browser
        browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.evaluate("0")
    assert chromium.problems == []
    assert len(chromium.requests) == 1


def flame(lab, name, *args):
    lab.pmp("flame", "-o", lab.dir / name, *args)
    return lab.dir / name


def point(browser, depth, fraction):
    box = browser.box("#flames-canvas")
    return box["left"] + fraction * box["width"], box["top"] + (depth + 0.5) * ROW


def hover(browser, depth, fraction):
    browser.mouse("Moved", *point(browser, depth, fraction))
    return browser.text("#tooltip")


def colour(browser, depth, fraction):
    """Whether the frame there is red, orange, blue or grey."""
    red, green, blue = browser.evaluate(f"""{{
        const canvas = document.getElementById("flames-canvas");
        const pixel = canvas.getContext("2d").getImageData(
            canvas.width * {fraction}, {depth * ROW + 2}, 1, 1);
        [...pixel.data].slice(0, 3);
    }}""")
    if abs(red - blue) < 25:
        return "grey"
    return "blue" if blue > red else "orange" if green > blue + 30 else "red"


def svg_frames(path):
    groups = ElementTree.parse(path).getroot().iter(f"{SVG}g")
    return {group.find(f"{SVG}title").text: group.find(f"{SVG}rect").attrib for group in groups}


def import_two_builds(lab):
    import_text(lab, "main;gone 300\nmain;same 400\nmain;slower 300\n")
    lab.db.rename(lab.dir / "old.db")
    import_text(lab, "main;same 410\nmain;slower 590\n")


@pytest.mark.large
def test_a_click_zooms_and_escape_goes_back(lab, browser):
    import_text(lab, STACKS)
    browser.open(flame(lab, "flame.html"))
    assert hover(browser, 2, 0.3).startswith("parse\n") and "60.0%" in browser.text("#tooltip")
    browser.click(*point(browser, 2, 0.8))
    assert browser.text("#selection") == "reply: 4 s, 40.0%"
    assert hover(browser, 3, 0.3).startswith("send\n")
    browser.press("Escape")
    assert hover(browser, 3, 0.3).startswith("copy\n")


@pytest.mark.large
def test_the_keys_alone_can_zoom(lab, browser):
    import_text(lab, STACKS)
    browser.open(flame(lab, "flame.html"))
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"):
        browser.press(key)
    assert browser.text("#selection").startswith("reply:")


@pytest.mark.large
@pytest.mark.parametrize("text, share", [("copy", "70.0%"), ("^(reply|send)$", "40.0%"),
                                         ("operator[", "0.0%"), ("Copy", "70.0%"),
                                         ("[blocking acquire]", "0.0%")])
def test_a_search_counts_each_stack_once(lab, browser, text, share):
    import_text(lab, STACKS)
    browser.open(flame(lab, "flame.html"))
    browser.press("/")
    browser.type(text)
    assert browser.text("#matches") == f"matched: {share}"


@pytest.mark.large
def test_the_inverted_view_merges_a_function_across_its_callers(lab, browser):
    import_text(lab, STACKS)
    browser.open(flame(lab, "flame.html"))
    browser.press("i")
    assert hover(browser, 1, 0.1).startswith("copy\n") and "70.0%" in browser.text("#tooltip")
    assert hover(browser, 2, 0.65).startswith("reply\n")


@pytest.mark.large
def test_dragging_the_timeline_selects_a_range(lab, browser):
    import_text(lab, "".join(f"TID 1:\n#0 0x1 {name}\n" * 60 for name in ("early", "late")))
    browser.open(flame(lab, "flame.html"))
    assert hover(browser, 1, 0.1).startswith("early\n")
    box = browser.box("#timeline-canvas")
    browser.drag(*((box["left"] + part * box["width"], box["top"] + 30) for part in (0.7, 0.95)))
    assert hover(browser, 1, 0.1).startswith("late\n") and "100.0%" in browser.text("#tooltip")


@pytest.mark.large
def test_colours_show_the_state_and_shares_equal_tops(lab, browser):
    record_shop(lab)
    browser.open(flame(lab, "flame.html", "--mode", "wall"))
    browser.press("/")
    browser.type("^scan_prices$")
    row, = (row for row in lab.json("top", "--mode", "wall")["rows"]
            if row["function"] == "scan_prices")
    assert float(browser.text("#matches")[9:-1]) == pytest.approx(row["total_percent"], abs=0.06)
    browser.press("Escape")
    browser.choose("#thread", "mailer")
    assert colour(browser, 0, 0.5) == "grey"
    browser.choose("#thread", "checkout")
    browser.press("i")
    assert {"orange", "red"} <= {colour(browser, 1, x / 400) for x in range(1, 400)}


@pytest.mark.large
def test_a_baseline_colours_what_changed_and_shows_what_vanished(lab, browser):
    import_two_builds(lab)
    browser.open(flame(lab, "flame.html", "--baseline", lab.dir / "old.db"))
    assert [colour(browser, 2, x) for x in (0.1, 0.4, 0.9)] == ["blue", "grey", "red"]
    assert "+29.0 points" in hover(browser, 2, 0.9)
    browser.choose("#widths", "Widths: this window")
    assert hover(browser, 2, 0.1).startswith("same\n")


@pytest.mark.large
def test_a_uniform_slowdown_is_red(lab, browser):
    import_text(lab, "main;a 500\nmain;b 500\n")
    lab.db.rename(lab.dir / "old.db")
    import_text(lab, "main;a 1000\nmain;b 1000\n")
    browser.open(flame(lab, "flame.html", "--baseline", lab.dir / "old.db"))
    assert [colour(browser, 2, x) for x in (0.2, 0.8)] == ["red", "red"]
    assert "×2.00 the total time" in hover(browser, 2, 0.2)
    browser.choose("#colours", "Change in share")
    assert colour(browser, 2, 0.2) == "grey"


@pytest.mark.large
def test_a_box_has_its_own_file_and_its_hot_lines(lab, browser):
    files = {"a.py": "def run():\n    slow()\n    fast()\n", "secret": "hunter2\n"}
    for name, text in files.items():
        (lab.dir / name).write_text(text)
    import_text(lab, f"run ({lab.dir}/a.py:3) 10\nrun ({lab.dir}/a.py:2) 50\n"
                     f"run ({lab.dir}/secret:1) 40\n", "--format", "folded")
    browser.open(flame(lab, "flame.html", "--source-dir", lab.dir))
    assert hover(browser, 1, 0.3).split()[-6:] == ["50.0%", "a.py:2", "slow()",
                                                   "10.0%", "a.py:3", "fast()"]
    assert hover(browser, 1, 0.8).split()[-2:] == ["40.0%", "secret:1"]
    browser.press("/")
    browser.type("A.PY")
    assert browser.text("#matches") == "matched: 60.0%"


def test_a_file_from_elsewhere_cannot_put_local_files_in_the_page(lab):
    (lab.dir / "src").mkdir()
    for name in "settings.py", "key", "src/key":
        (lab.dir / name).write_text("hunter2\n")
    (lab.dir / "src/app.py").write_text("compute()\n")
    (lab.dir / "src/link.py").symlink_to("key")
    paths = lab.dir / "settings.py", "settings.py", "../settings.py", "link.py", "/srv/app.py"
    import_text(lab, "".join(f"run ({path}:1) 10\n" for path in paths), "--format", "folded")
    assert "hunter2" not in flame(lab, "a.html").read_text()
    page = flame(lab, "a.html", "--source-dir", "src").read_text()
    assert "compute()" in page and "hunter2" not in page
    assert "compute()" not in flame(lab, "a.html", "--source-dir", "src", "--no-source").read_text()


def test_a_file_that_changed_after_its_process_began_is_not_shown(lab):
    script = lab.dir / "app.py"
    script.write_text("import time\nprint('ready', flush=True)\ntime.sleep(1000)  # old\n")
    target, ready = lab.start(sys.executable, script), time.time()

    def page():
        lab.pmpd("sample", target.pid, "--for", 0.3)
        return flame(lab, "a.html", "--mode", "wall").read_text()

    wait_for(lambda: "# old" in page())
    wait_for(lambda: time.time() > ready + 2.1)
    script.write_text("\n\ndeployed()\n")
    os.utime(script, (1e9, 1e9))
    assert "deployed()" not in page()


def import_two_threads(lab):
    import_text(lab, "".join(
        f'2025-01-31T03:00:{second:02}Z\nThread 2 (LWP 2 "b"):\n#0 other () at a.c:1\n'
        f'Thread 1 (LWP 1 "a"):\n#0 {"late" if second > 9 else "early"} () at a.c:2\n'
        "#1 main () at a.c:3\n" for second in range(20)))


def state(browser):
    return browser.evaluate("""[
        ...["search", "thread"].map(id => document.getElementById(id).value),
        document.getElementById("inverted").checked,
        ...["selection", "matches"].map(id => document.getElementById(id).innerText)]""")


@pytest.mark.large
def test_a_view_is_in_the_address_and_in_the_history(lab, browser):
    import_two_threads(lab)
    path = flame(lab, "flame.html")
    browser.open(path)
    box, states = browser.box("#timeline-canvas"), [state(browser)]
    for step in (lambda: browser.choose("#thread", "a"),
                 lambda: browser.press("i"),
                 lambda: browser.drag(*((box["left"] + part * box["width"], box["top"] + 30)
                                        for part in (0.28, 0.72))),
                 lambda: browser.click(*point(browser, 1, 0.8)),
                 lambda: (browser.press("/"), browser.type("l"), browser.type("ate"))):
        step()
        states.append(state(browser))
    assert states[-1][:3] == ["late", "a", True] and states[-1][3].endswith("late: 5 s, 50.0%")
    view = browser.evaluate("location.hash")
    for move, expected in [("back", s) for s in states[-2::-1]] + [("forward", states[1])]:
        browser.evaluate(f"history.{move}()")
        wait_for(lambda: state(browser) == expected)
    browser.open(path.rename(lab.dir / "shared.html"), view=view)
    assert state(browser) == states[-1]


@pytest.mark.large
def test_the_keys_reach_the_timeline_and_reset(lab, browser):
    import_two_threads(lab)
    lab.pmp("flame", "-o", "flame.html", env={"TZ": "JST-9"})
    browser.open(lab.dir / "flame.html")
    assert "12:00:00" in browser.text("header") and "JST (UTC+0900)" in browser.text("header")
    for key, shift in (("Tab", False), ("ArrowRight", False), ("ArrowRight", False),
                       ("ArrowRight", True)):
        browser.press(key, shift)
    assert browser.text("#selection").startswith("12:00:01 to 12:00:03 JST")
    browser.choose("#thread", "a")
    hover(browser, 1, 0.5)
    browser.evaluate("document.getElementById('reset').focus()")
    browser.press("Enter")
    assert state(browser) == ["", "", False, "all: 40 s, 100.0%", ""]
    browser.choose("#thread", "a")
    browser.press("Escape")
    assert state(browser)[1] == ""


@pytest.mark.large
def test_a_tap_shows_the_details_and_a_second_zooms(lab, browser):
    import_text(lab, STACKS)
    browser.open(flame(lab, "flame.html"))
    browser.tap(*point(browser, 2, 0.8))
    wait_for(lambda: not browser.evaluate("document.getElementById('tooltip').hidden"))
    assert browser.text("#tooltip").startswith("reply\n") and "all" in browser.text("#selection")
    browser.tap(*point(browser, 2, 0.8))
    wait_for(lambda: browser.text("#selection").startswith("reply"))


@pytest.mark.large
@pytest.mark.parametrize("dark", [False, True])
def test_dimmed_labels_can_be_read(lab, browser, dark):
    import_text(lab, "M" * 60 + ";leaf 1\n")
    browser.open(flame(lab, f"{dark}.html"), view="#search=leaf", dark=dark)
    pixels = browser.evaluate(f"""[...document.getElementById("flames-canvas").getContext("2d")
        .getImageData(2, {ROW + 1}, 300, {ROW - 3}).data]""")
    lights = [sum(weight * ((part / 255 + 0.055) / 1.055) ** 2.4
                  for weight, part in zip((0.2126, 0.7152, 0.0722), pixels[i:i + 3]))
              for i in range(0, len(pixels), 4)]
    assert set(pixels[3::4]) == {255} and (max(lights) + 0.05) / (min(lights) + 0.05) >= 4.5


@pytest.mark.large
def test_fifty_thousand_stacks_can_be_searched_and_inverted(lab, browser):
    chance = random.Random(1)
    import_text(lab, "".join(
        ";".join(["main", *(f"f{chance.randrange(2 + depth ** 2)}" for depth in range(18)),
                  f"leaf{i}"]) + " 1\n" for i in range(50000)))
    browser.open(flame(lab, "flame.html"))
    browser.press("i")
    browser.press("/")
    browser.type(r"^leaf\d{1,4}$")
    assert browser.text("#matches") == "matched: 20.0%"


@pytest.mark.large
def test_a_very_deep_stack_scrolls(lab, browser):
    import_text(lab, "main;" + "recurse;" * 5000 + "bottom 1\n")
    browser.open(flame(lab, "flame.html"))
    browser.evaluate("document.getElementById('flames').scrollTop = 1e9")
    box = browser.box("#flames")
    browser.mouse("Moved", 300, box["bottom"] - ROW / 2)
    assert browser.text("#tooltip").startswith("bottom\n")


@pytest.mark.large
def test_a_page_with_no_samples_says_so(lab, browser):
    import_text(lab, STACKS)
    browser.open(flame(lab, "flame.html", "--focus", "absent"))
    assert "No samples match" in browser.text("header")


@pytest.mark.large
def test_hostile_names_stay_plain_text_in_the_page(lab, browser):
    import_hostile_names(lab)
    browser.open(flame(lab, "flame.html"))
    assert_plain((lab.dir / "flame.html").read_bytes())
    names = {hover(browser, 2, (i + 0.5) / len(HOSTILE)).split("\n")[0]
             for i in range(len(HOSTILE))}
    assert {HOSTILE[0].decode(), "a;b", "new\\x0aline", "bad\\xff\\xfe"} <= names
    assert HOSTILE[0].decode() in browser.text("header")
    assert browser.evaluate("[window.owned, document.scripts.length]") == [None, 2]


def test_hostile_names_stay_plain_text_in_svg(lab):
    import_hostile_names(lab)
    path = flame(lab, "flame.svg")
    assert_plain(path.read_bytes())
    assert f"{HOSTILE[0].decode()} (1s, 10.00%)" in svg_frames(path)
    assert {node.tag for node in ElementTree.parse(path).iter()} == {
        SVG + tag for tag in ("svg", "g", "rect", "text", "title")}


def test_svg_widths_are_shares(lab):
    import_text(lab, STACKS)
    widths = {title: float(frame["width"]) + 1
              for title, frame in svg_frames(flame(lab, "flame.SVG")).items()}
    assert widths["parse (6s, 60.00%)"] == pytest.approx(0.6 * widths["all (10s, 100.00%)"])
    assert len(widths) == 7


def test_svg_draws_the_difference_from_a_baseline(lab):
    import_two_builds(lab)
    frames = svg_frames(flame(lab, "flame.svg", "--baseline", lab.dir / "old.db"))
    redness = {title.split()[0]: int(frame["fill"][1:3], 16) - int(frame["fill"][5:], 16)
               for title, frame in frames.items()}
    assert redness["gone"] < -50 and abs(redness["same"]) < 25 and redness["slower"] > 50


def test_functions_of_one_name_stay_apart_in_every_report(lab):
    stacks = "main;run ({0}/a/job.py:1) {1}\nmain;run ({0}/b/job.py:1) {2}\n".format
    import_text(lab, stacks("/v1", 200, 800))
    lab.db.rename(lab.dir / "old.db")
    import_text(lab, stacks("/v2", 800, 200))
    labels = {"run (a/job.py)", "run (b/job.py)"}
    assert {title.rsplit(" (", 1)[0] for title in svg_frames(flame(lab, "flame.svg"))} > labels
    assert folded(lab) == {"main;run (a/job.py)": 800, "main;run (b/job.py)": 200}
    rows = csv.DictReader(lab.pmp("export", "--format", "csv").stdout.splitlines())
    assert {row["stack"] for row in rows} == set(folded(lab))
    assert all(label in lab.pmp("calls").stdout for label in labels)
    assert "a/job.py" in lab.pmp("top").stdout
    for by in ("function", "line", "stack"):
        rows = lab.json("diff", "--baseline", lab.dir / "old.db", "--by", by)["rows"]
        assert sorted(row["change_percent"] for row in rows) == [-60, 60], by


def test_a_short_recording_has_a_timeline_in_seconds(lab):
    record_shop(lab)
    data = flame(lab, "flame.html").read_text().split('application/json">')[1].split("</script>")[0]
    assert max(end - start for start, end, *_ in json.loads(data)["intervals"]) < 10e6


def test_a_picture_format_that_it_cannot_write_is_refused(lab):
    assert ".svg" in lab.pmp("flame", "-o", "flame.png", status=2).stderr


@pytest.fixture
def deep(lab):
    """761 stacks of 8,000 frames, which have only their outermost in common."""
    with Handmade(lab.db) as db:
        db.watch(0, 10)
        names = [db.location(f"f{number}") for number in range(8000)]
        place, root = db.place("main"), db.location("main")
        for number in range(761):
            frames = json.dumps(names[number + 1:] + names[:number] + [root])
            place["stack"] = db.row("stack", hash=number, cut=0, locations=frames)
            db.row("sample", bucket=db.bucket(0), n=1, wall_us=10**4, cpu_us=10**4, **place)
    return lab


def run_measured(lab, *args):
    """The output, and the most memory that it took, in MB."""
    script = ("import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
              "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)")
    result = lab.run(sys.executable, "-c", script, lab.pmp_path, *args)
    return result.stdout, int(result.stderr) / 1000


@pytest.mark.large
def test_millions_of_frames_make_a_small_picture_and_a_small_tree(deep):
    _, loading = run_measured(deep, "top")
    picture, drawing = run_measured(deep, "flame", "--format", "svg")
    assert len(picture) < 8e6 and "Only the outermost 67 frames" in picture
    tree, pruning = run_measured(deep, "calls")
    assert "main (100.0% in 761 small branches)" in tree
    tree, cutting = run_measured(deep, "calls", "--min", 0)
    assert len(tree) < 2e7 and "ends at level 133" in tree
    assert max(drawing, pruning, cutting) < 3 * loading
