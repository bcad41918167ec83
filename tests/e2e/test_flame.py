"""pmp flame: the page in headless Chromium, used with mouse and keys, and the SVG."""
import json
import random
import sys
from xml.etree import ElementTree

import pytest

from formats import HOSTILE, assert_plain, import_hostile_names, import_text, record_shop
from harness import Lab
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
                                         ("operator[", "0.0%")])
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
    assert {"orange", "red"} <= {colour(browser, 1, x / 50) for x in range(1, 50)}


@pytest.mark.large
def test_a_baseline_colours_what_changed_and_shows_what_vanished(lab, browser):
    import_two_builds(lab)
    browser.open(flame(lab, "flame.html", "--baseline", lab.dir / "old.db"))
    assert [colour(browser, 2, x) for x in (0.1, 0.4, 0.9)] == ["blue", "grey", "red"]
    assert "+29.0 points" in hover(browser, 2, 0.9)
    browser.choose("#widths", "Widths: this window")
    assert hover(browser, 2, 0.1).startswith("same\n")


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
