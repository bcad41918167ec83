"""What the tests of small interpreters share."""
import json

from .process import wait_for


def marked(script, mark):
    """The number of the line whose comment is `mark`."""
    lines = script.read_text().splitlines()
    ends = tuple(f"{comment} {mark}" for comment in ("#", "--", "//"))
    return next(n for n, text in enumerate(lines, 1) if text.endswith(ends))


def sleeping_frames(lab, pid, module):
    """The (function, file, line) of each of its frames in `module`, once it sleeps in one."""
    def frames():
        return [(frame["function"], frame["file"], frame["line"])
                for thread in lab.threads() if thread["state"] != "running"
                for frame in thread["stack"] if frame["module"] == module]
    return lab.record(pid, until=frames)


def shares(lab, pid, *functions, samples=600):
    """The percentage of time in each."""
    lab.record(pid, "--rate", 299, "--max-cpu", 50, until=lambda: lab.samples() >= samples)
    rows = {row["function"]: row["total_percent"] for row in lab.json("top")["rows"]}
    return [rows.get(function, 0) for function in functions]


def stack_asleep_in(lab, pid, function, *options):
    """The stack of the thread that sleeps in that function, once its frames have names."""
    def found():
        unnamed = lab.sql("SELECT 1 FROM location WHERE symbol_quality = -1")
        return not unnamed and next((
            thread["stack"] for thread in lab.threads() if thread["state"] != "running"
            and any(frame["function"] == function for frame in thread["stack"])), None)
    return lab.record(pid, *options, until=found)


def watched_s(lab):
    return max((s for s, in lab.sql("SELECT (alive_us - start_us) / 1e6 FROM run")), default=0)


def findings(lab, *options):
    """At a threshold of 2 s."""
    result = lab.pmp("stuck", "--db", lab.db, "--threshold", "2s", "--json", *options, status=None)
    return json.loads(result.stdout)["findings"] if result.stdout else []


def await_finding(lab, pid, *options):
    """The first of that process."""
    with lab.watch(pid, *options):
        return wait_for(lambda: next((it for it in findings(lab) if it["pid"] == pid), None))
