"""pmp import, on what the real tools printed: see tests/data/dumps/regenerate."""
import gzip
import json
import random
import textwrap

import pytest

from formats import DUMPS, folded, import_text
from harness import functions, need, program

# The format, the number of dumps, and a function with the line or None that it is in.
FIXTURES = {
    "gdb": ("gdb", 3, "bank::await_customer", 27),
    "gdb-full": ("gdb", 1, "bank::await_customer", 27),
    "gdb-terminal": ("gdb", 1, "bank::await_customer", 27),
    "pstack": ("gdb", 1, "std::__invoke_impl", None),
    "pt-pmp-samples": ("gdb", 2, "bank::await_customer", 27),
    "pt-pmp": ("pt-pmp", None, "std::mutex::lock", 100),
    "eu-stack": ("eu-stack", 2, "bank::Ledger::operator()", None),
    "eu-stack-verbose": ("eu-stack", 1, "main", 40),
    "jstack": ("jstack", 2, "Ledger.post", 19),
    "jcmd": ("jstack", 1, "Ledger.listen", 25),
    "jstack-virtual": ("jstack", 1, "Carriers.audit", 16),
    "py-spy": ("py-spy", 2, "audit", 12),
    "py-spy-native": ("py-spy", 1, "audit", 12),
    "jcmd-file": ("jstack", 1, "Transfers.deposit", 14),
    "jcmd-json": ("jstack", 1, "Transfers.deposit", 14),
    "faulthandler": ("faulthandler", 4, "audit", 12),
    "go-sigquit": ("go", 1, "main.(*Bank).Deposit", 20),
    "go-pprof": ("go", 1, "main.clerk", 24),
    "sigdump": ("ruby", 1, "transfer", 6),
    "puma": ("ruby", 1, "transfer", 6),
    "sidekiq": ("ruby", 1, "transfer", 6),
    "perf": ("perf", None, "std::thread::_State_impl::_M_run", None),
    "perf-fields": ("perf", None, "std::thread::_State_impl::_M_run", 210),
    "perf-flat": ("perf", None, "bank::Ledger::operator()", None),
    "folded": ("folded", None, "audit", 12),
}
MANGLINGS = {
    "crlf and a bom": lambda raw: b"\xef\xbb\xbf" + raw.replace(b"\n", b"\r\n"),
    "utf-16": lambda raw: raw.decode().encode("utf-16"),
    "gzip": gzip.compress,
    "chatter": lambda raw: b"Hi, see ticket 4711\n3 hangs today; any idea?\n```\n" + raw
    + b"```\nExit status 0\n",
    "quoted in a mail": lambda raw: b"".join(b"> " + line for line in raw.splitlines(True)),
    "in the journal": lambda raw: b"".join(b"Jan 31 03:00:00 db1 app[812]: " + line
                                           for line in raw.splitlines(True)),
    "no final newline": bytes.rstrip,
}
LOGS = {
    "kubectl": "2025-01-31T03:00:00.123456789Z {}".format,
    "kubectl --prefix": "[pod/web-1/app] {}".format,
    "kubelet": "2025-01-31T03:00:00.123456789Z stderr F {}".format,
    "compose": "web-1  | {}".format,
    "logger": "2025-01-31 03:00:00,123 INFO [stdout] {}".format,
    "rsyslog": lambda line: "Jan  3 03:00:00 db1 app: " + line.replace("\t", "#011"),
    "docker": lambda line: json.dumps({"log": line + "\n", "time": "2025-01-31T03:00:00.1Z"},
                                      separators=",:"),
    "among others": "Jan 31 03:00:00 db1 app[812]: {}\nJan 31 03:00:00 db1 cron[9]: at x".format,
    "a reply to a reply": ">> {}".format,
    "wrapped in a mail": lambda line: "\n".join("> " + part for part in textwrap.wrap(
        line, 70, break_long_words=False, break_on_hyphens=False, expand_tabs=False) or [""]),
}


def load(lab, name):
    return lab.json("import", DUMPS / f"{name}.txt", "--db", lab.db)["files"][0]


@pytest.mark.parametrize("name", FIXTURES)
def test_each_tools_output_is_recognised_and_named(lab, name):
    kind, dumps, function, line = FIXTURES[name]
    report = load(lab, name)
    assert (report["format"], report["dumps"]) == (kind, dumps)
    top = lab.json("top", "--mode", "wall", "--by", "line")
    assert top["samples"] == report["samples"]
    assert (function, line) in {(row["function"], row["line"]) for row in top["rows"]}


@pytest.mark.parametrize("name", ["gdb", "eu-stack", "pt-pmp", "jstack", "py-spy", "perf",
                                  "folded"])
def test_the_way_a_file_was_saved_or_pasted_makes_no_difference(lab, name):
    load(lab, name)
    expected = folded(lab, "--mode", "wall")
    for how, mangle in MANGLINGS.items():
        lab.db.unlink()
        lab.pmp("import", "--db", lab.db, text=False,
                input=mangle((DUMPS / f"{name}.txt").read_bytes()))
        assert folded(lab, "--mode", "wall") == expected, how


@pytest.mark.parametrize("name", ["gdb", "pstack", "eu-stack", "jstack", "jcmd-file", "jcmd-json",
                                  "faulthandler", "go-sigquit", "sigdump", "puma", "sidekiq"])
def test_a_dump_reads_the_same_from_a_log_or_a_mail(lab, name):
    def stacks(text):
        return lab.pmp("export", "-", "--format", "folded", "--mode", "wall", input=text).stdout

    text = (DUMPS / f"{name}.txt").read_text()
    expected = stacks(text)
    for how, write in LOGS.items():
        assert stacks("".join(write(line) + "\n" for line in text.splitlines())) == expected, how


def test_colours_wrapping_and_locals_leave_gdbs_stacks_as_they_are(lab):
    stacks = []
    for name in ("gdb", "gdb-full", "gdb-terminal"):
        load(lab, name)
        stacks.append(set(folded(lab, "--mode", "wall")))
        lab.db.unlink()
    assert len(stacks[0]) == 4 and stacks[0] == stacks[1] == stacks[2]


@pytest.mark.parametrize("name", ["gdb", "pstack", "eu-stack", "pt-pmp"])
def test_idle_threads_are_told_from_running_and_blocked_ones(lab, name):
    load(lab, name)
    rows = lab.pmp("export", "--format", "csv", "--mode", "wall").stdout.splitlines()[1:]
    assert {row.split(",")[4] for row in rows} == {"idle", "lock", "running"}
    assert lab.json("top")["samples"] * 2 == lab.json("top", "--mode", "wall")["samples"]


def test_a_jvm_thread_that_is_runnable_in_accept_is_idle(lab):
    load(lab, "jstack")
    assert {stack.split(";")[-1] for stack in folded(lab)} == {"Ledger.audit", "Ledger.post"}
    assert 'clerk "one"' in {thread["name"] for thread in lab.threads()}


def test_a_virtual_thread_is_shown_on_top_of_its_carrier(lab):
    load(lab, "jstack-virtual")
    (frames,) = (stack.split(";") for stack in folded(lab) if "Carriers" in stack)
    assert frames[0] == "java.util.concurrent.ForkJoinWorkerThread.run"
    assert frames[9:11] == ["jdk.internal.vm.Continuation.run",
                            "jdk.internal.vm.Continuation.enter"]
    assert frames[-1] == "Carriers.audit"
    tids = {thread["name"]: thread["tid"] for thread in lab.threads()}
    raw = (DUMPS / "jstack-virtual.txt").read_text()
    assert f"[{tids['ForkJoinPool-1-worker-1']}] daemon" in raw


def test_every_kind_of_core_counts_but_only_the_first_event(lab):
    events = ["cpu_atom/cycles:Pu/", "cpu_core/cycles:Pu/", "cpu_core/instructions:Pu/"]
    import_text(lab, "".join(f"app 7 10.00{i}000: 5000 {event}: \n\t  1a f{i}+0x1 (/bin/app)\n\n"
                             for i, event in enumerate(events)))
    assert set(folded(lab)) == {"f0", "f1"}


def test_a_live_backtrace_from_gdb_can_be_dumped(lab):
    target = lab.start(program("known"))
    text = lab.run(need("gdb"), "-nx", "-batch", "-p", target.pid, "-ex", "thread apply all bt")
    import_text(lab, text.stdout)
    threads = {thread["name"]: thread for thread in lab.threads(target.pid)}
    assert functions(threads["runner"]["stack"])[:4] == ["spin", "inlined", "middle", "outer"]
    assert functions(threads["recursive"]["stack"]).count("recurse") == 40


def test_a_backtrace_that_gdb_abandoned_is_marked_as_cut(lab):
    import_text(lab, "#0  leaf () at a.c:1\n#1  0x01 in mid () at a.c:2\n"
                     "(More stack frames follow...)\n")
    assert folded(lab) == {"[cut];mid;leaf": 1}


def test_dates_between_dumps_place_them_in_time(lab):
    dump = "#0  0x01 in {} ()\n#1  0x02 in main ()\n".format
    import_text(lab, f"Fri Jan 31 03:00:00 UTC 2025\n{dump('early')}"
                     f"2025-01-31T04:00:00Z\n{dump('late')}")
    assert folded(lab) == {"main;early": 1, "main;late": 1}
    assert folded(lab, "--since", "2025-01-31T03:30:00Z") == {"main;late": 1}


def test_eight_digits_are_a_date_and_other_bare_numbers_are_refused(lab):
    dump = "2025-01-{} 00:00:00\n#0  0x01 in {} ()\n#1  0x02 in main ()\n".format
    import_text(lab, dump(30, "early") + dump(31, "late"))
    assert folded(lab, "--since", "20250131") == {"main;late": 1}
    rows = lab.json("diff", "--since", "20250131", "--baseline", "20250130")["rows"]
    assert {row["name"]: row["change_percent"] for row in rows}["early"] == -100
    assert "ambiguous" in lab.pmp("top", "--at", "12.30", status=2).stderr


def test_the_default_window_holds_every_dump_however_many(lab):
    report = import_text(lab, "TID 1:\n#0  0x01 work\n" * 1000)
    assert report["dumps"] == lab.json("top")["samples"] == 1000


def test_formats_can_be_mixed_in_one_file(lab):
    names = ("gdb", "jstack", "py-spy", "eu-stack")
    report = import_text(lab, "".join((DUMPS / f"{name}.txt").read_text() for name in names))
    assert report["dumps"] == sum(FIXTURES[name][1] for name in names)


def test_folded_counts_come_back_as_they_went_in(lab):
    stacks = {"main;a b;c": 7, "main;Vec<T>::push": 1, "main": 1234567, "[lost]": 2, "[cut];x": 3}
    import_text(lab, "".join(f"{stack} {count}\n" for stack, count in stacks.items()))
    assert folded(lab) == stacks


def test_it_says_how_much_it_read_and_skipped(lab):
    result = lab.pmp("import", "--db", lab.db, input="a;b 2\nTotal samples: 5\na;c 3\n")
    assert "folded, 5 samples; read 2 lines, skipped 1 (the first is line 2)" in result.stdout


@pytest.mark.parametrize("raw", [b"\n", b"See chapter 12\nit hung; again at 3\n#0 is first\n",
                                 random.Random(1).randbytes(5000), b"PERFILE2" + bytes(99)],
                         ids=["empty", "prose", "noise", "perf.data"])
def test_nothing_is_written_if_nothing_is_understood(lab, raw):
    assert b"perf script" in lab.pmp("import", "--db", lab.db, input=raw, text=False,
                                     status=1).stderr
    assert not list(lab.dir.glob("pmp.db*"))


@pytest.mark.parametrize("make, message", [
    (lambda: b"a;b 1\n" + random.Random(1).randbytes(5000), b"not UTF-8 text"),
    (lambda: bytes(random.Random(1).choices(b"\n" + bytes(range(32, 127)), k=10 ** 6)),
     b"found no stacks"),
    (lambda: "a;b 1\n".encode("utf-16-le"), b"iconv -f UTF-16LE"),
    (lambda: gzip.compress(b"a;" * 10 ** 7 + b"b 1\n", 1), b"line is longer than the limit"),
    (lambda: gzip.compress(b"a;b 1\n" * 999)[:-9], b"gzip data is damaged"),
], ids=["binary", "printable noise", "unmarked utf-16", "long line", "cut gzip"])
def test_what_is_not_a_dump_is_refused_with_the_reason(lab, make, message):
    assert message in lab.pmp("import", "--db", lab.db, input=make(), text=False, status=1).stderr
    assert not lab.db.exists()


def test_an_existing_file_is_left_alone(lab):
    lab.db.write_text("precious")
    assert "exists" in lab.pmp("import", DUMPS / "gdb.txt", "--db", lab.db, status=1).stderr
    assert lab.db.read_text() == "precious"


@pytest.mark.parametrize("name", FIXTURES)
def test_damaged_dumps_give_a_sound_database(lab, name):
    raw, chance = (DUMPS / f"{name}.txt").read_bytes(), random.Random(name)
    damaged = bytearray(raw * 20)
    for _ in range(len(damaged) // 60):
        at = chance.randrange(len(damaged))
        damaged[at:at + chance.randrange(6)] = chance.choice(
            [b"", b"\n", b"(", b")", b" ", b'"', b"<", b":", b";", b",", b"9" * 25, b"\xff"])
    lab.pmp("import", "--db", lab.db, input=raw + damaged, text=False)
    assert lab.json("top", "--mode", "wall")["samples"] > 0
