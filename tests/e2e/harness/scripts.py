"""What the tests of interpreters share. A script marks a line by ending it with a comment."""
import json


def marked_line(script, mark):
    lines = enumerate(script.read_text().splitlines(), 1)
    return next(number for number, text in lines if text.endswith((f"# {mark}", f"// {mark}")))


def stack_asleep_in(lab, pid, function, *options):
    """The stack of the thread that sleeps in that function, once its frames have names."""
    def found():
        unnamed = lab.sql("SELECT 1 FROM location WHERE symbol_quality = -1")
        return not unnamed and next((
            thread["stack"] for thread in lab.threads() if thread["state"] != "running"
            and any(frame["function"] == function for frame in thread["stack"])), None)
    return lab.record(pid, *options, until=found)


def findings(lab, *options):
    result = lab.pmp("stuck", "--db", lab.db, "--threshold", "2s", "--json", *options, status=None)
    return json.loads(result.stdout)["findings"] if result.stdout else []


def watched_s(lab):
    return max((s for s, in lab.sql("SELECT (alive_us - start_us) / 1e6 FROM run")), default=0)


def profile(lab, pid, samples):
    """The rows of `pmp top` by function."""
    lab.record(pid, "--rate", 499, "--max-cpu", 50, until=lambda: lab.samples() >= samples)
    return {row["function"]: row for row in lab.json("top", "--sort", "total")["rows"]}


def altered_copy(lab, binary, old, new):
    """A copy of the program in which some bytes are replaced."""
    copy = lab.dir / binary.name
    copy.write_bytes(binary.read_bytes().replace(old, new))
    copy.chmod(0o755)
    return copy
