"""pmpd.conf."""
import signal

import pytest
from harness import program, wait_for
from recording import await_heartbeats, ever_watched, named, unique_name, watched

CLEAN = "db = my data.db\nmax-size = 2G\n[web]\nname = {name}\nrate = 7\nchildren = yes\n"


@pytest.mark.parametrize("text", [
    CLEAN,
    "\ufeff" + CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r").rstrip(),
    '[PMPD]\nDB="my data.db"\nMax_Size = \'2 GiB\'\n[ Web ]\n  NAME\t=\t"{name}" \n'
    "  Rate: 7 Hz ; seldom\n\n  # why not\n  children = TRUE # all\n",
], ids=["clean", "windows", "mac", "untidy"])
def test_an_untidy_file_reads_like_a_clean_one(lab, text):
    name = unique_name()
    lab.start("sh", "-c", f"ln -s $(command -v sh) {name}; ./{name} -c '{program('family')}; true'")
    (lab.dir / "conf").write_bytes(text.format(name=name).encode())
    assert lab.pmpd("sample", "--config", "conf", "--for", 0).stderr == ""
    lab.db = lab.dir / "my data.db"
    assert len(ever_watched(lab)) == 2
    assert lab.sql("SELECT rate_hz FROM run") == [(7,)]
    assert lab.sql("SELECT value FROM setting WHERE name = 'max_bytes'") == [(2 << 30,)]


@pytest.mark.parametrize("text, message", [
    ("[a]\nname = x\nraet = 5\n", "conf:3: unknown key 'raet'\n  Did you mean 'rate'?"),
    ("keep = forever\n", "conf:1: keep:"),
    ("\n[a]\nrate = 5\n[b]\nname = x\n", "conf:2: section [a] selects no process"),
    ("keep = 6M\n", "conf:1: keep: '6M' is ambiguous: minutes or months?\n  Write 6min"),
    ("keep = 30 # days\n", "conf:1: keep: '30' has no unit, so it is ambiguous\n  Write 30d"),
    ("max-size = 2000000\n", "conf:1: max-size: '2000000' has no unit"),
    ("max-size = 2.000M\n", "the point may separate thousands"),
    ("name = x\n", "conf:1: 'name' is outside a target's section"),
    ("[a]\nname = x\nkeep = 1d\n", "conf:3: 'keep' cannot be set for one target"),
    ("rate = 1\nrate = 2\n", "conf:2: 'rate' is set twice"),
    ("rate = 0,5\n", "conf:1: rate: bad rate '0,5'"),
    ("[a\n", "conf:1: a section must be"),
    ("[a]\nnginx\n", "conf:2: expected KEY = VALUE"),
    ('[a]\nname = "x\n', "conf:2: name: the quote must be closed"),
    ("[a]\nmatch = (\n", "conf:2: match: bad regular expression"),
    ("[\0a\0]\0", "not UTF-8 text"),
])
def test_check_names_the_line_and_the_fault(lab, text, message):
    (lab.dir / "conf").write_text(text)
    assert message in lab.pmpd("watch", "--config", "conf", "--check", status=1).stderr


def test_check_accepts_long_lines_and_records_nothing(lab):
    (lab.dir / "conf").write_text(f"[pod]\ncgroup = {'/kubepods' * 100}\n")
    assert "valid: 1 target" in lab.pmpd("watch", "--config", "conf", "--check").stdout
    assert not lab.db.exists()


def test_each_section_has_its_rate(lab):
    slow, fast = (lab.start(program("split")).pid for _ in range(2))
    (lab.dir / "conf").write_text(f"[a]\npid = {slow}\nrate = 5\n[b]\npid = {fast}\nrate = 50\n")
    lab.record("--config", "conf", until=lambda: lab.samples() > 100)
    samples = dict(lab.sql("SELECT pid, sum(n) FROM sample JOIN thread ON thread.id = thread"
                           " JOIN process ON process.id = process GROUP BY pid"))
    assert 0 < 4 * samples[slow] < samples[fast]


def test_the_command_line_overrides_the_file(lab):
    target = lab.start(program("family"))
    (lab.dir / "conf").write_text(f"db = unused.db\n[a]\npid = {target.pid}\nrate = 5\n")
    lab.pmpd("sample", "--rate", 9, "--db", lab.db, "--config", "conf", "--for", 0)
    assert lab.sql("SELECT rate_hz FROM run") == [(9,)]


def test_sighup_reloads_a_good_file_and_survives_a_bad_one(lab):
    names = [unique_name() for _ in range(2)]
    old, new = (lab.start(named(lab, name)).pid for name in names)
    conf = lab.dir / "conf"
    conf.write_text(f"[a]\nname = {names[0]}\n")
    with lab.watch("--config", conf) as pmpd:
        wait_for(lambda: watched(lab) == {old})
        conf.write_text(f"[a]\nname = {names[1]}\nbogus = 1\n")
        pmpd.signal(signal.SIGHUP)
        wait_for(lambda: "keeping the old configuration" in pmpd.errors())
        await_heartbeats(lab, 2)
        assert watched(lab) == {old}
        conf.write_text(f"capture = no-stop\nkeep = 30d\n[a]\nname = {names[1]}\nrate = 31\n")
        pmpd.signal(signal.SIGHUP)
        wait_for(lambda: watched(lab) == {new})
    assert lab.sql("SELECT capture, rate_hz FROM run ORDER BY id")[-1] == ("no-stop", 31)
    assert lab.sql("SELECT value FROM setting WHERE name = 'keep_us'") == [(30 * 86400e6,)]
