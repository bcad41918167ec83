"""How long Chromium takes to open a flame page of 100,000 distinct stacks, each 20 frames deep."""
import random
import time

from harness.browser import Browser


def run(bench, lab):
    chance = random.Random(1)
    stacks = lab.dir / "stacks.folded"
    stacks.write_text("".join(
        ";".join(["main", *(f"f{chance.randrange(2 + depth ** 2)} (a.c:{chance.randrange(1, 4)})"
                            for depth in range(18)), f"leaf{i}"]) + " 1\n"
        for i in range(bench.size(100000, 5000))))
    (lab.dir / "empty.html").touch()
    browser = Browser(lab)
    browser.call("Performance.enable", timeDomain="threadTicks")

    def busy():
        return next(metric["value"] for metric in browser.call("Performance.getMetrics")["metrics"]
                    if metric["name"] == "ThreadTime")

    def opening(path):
        browser.open(lab.dir / "empty.html")
        start, before = time.monotonic(), busy()
        browser.open(path)
        assert browser.text("#selection").startswith("all")
        return {"wall": time.monotonic() - start, "cpu": busy() - before}

    lab.pmp("flame", stacks, "-o", lab.dir / "large.html")
    lab.pmp("flame", "-", "-o", lab.dir / "small.html", input="main;work 1\n")
    results = bench.interleave({"pmp": lambda: opening(lab.dir / "large.html"),
                                "a page of one stack": lambda: opening(lab.dir / "small.html")})
    browser.close()
    for label, key in (("elapsed", "wall"), ("CPU time of the page's thread", "cpu")):
        times = {name: result[key] for name, result in results.items()}
        bench.row(label, times.pop("pmp"), "s", times, at_most=2)
