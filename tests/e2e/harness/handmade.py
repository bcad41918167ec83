"""Databases written row by row, for reports whose right answer has to be known exactly.

    with Handmade(lab.db) as db:
        db.watch(0, 60)                                   # seconds after START
        db.sample(0, "parse:12 < main", seconds=6)        # innermost first, as reports show it
        db.sleep(0, 60, "libc.so.6!poll < main", thread="idler", syscall="poll")

A frame is [MODULE!]SYMBOL[:LINE], or MODULE!0xADDRESS without a symbol. "" is a lost stack.
"""
import json
import re
import sqlite3

from .paths import ROOT

START = 1_700_000_400  # 2023-11-14T22:20:00Z, a multiple of ten minutes
RATE = 20


def at(seconds):
    """The moment as pmp's options take it."""
    return f"@{START + seconds}"


def micros(seconds):
    return round((START + seconds) * 1e6)


def create_tables(db):
    store = ROOT / "common/store"
    for script in store / "format1.sql", *sorted(store.glob("format2/*.sql")):
        db.executescript(f"BEGIN; {script.read_text()}; COMMIT")


class Handmade:
    def __init__(self, path, build="1", source="/src/app.c"):
        self.build, self.source = build, source
        self.db = sqlite3.connect(path)
        create_tables(self.db)
        self.db.executescript("PRAGMA application_id = 0x706d7064; PRAGMA user_version = 2")
        self.ids = {}
        self.run = self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.db.commit()
        self.db.close()

    def row(self, table, **values):
        """The id of the row with these values, added if need be. Bytes are stored as text."""
        key = (table, *values.items())
        if key not in self.ids:
            marks = ("CAST(? AS TEXT)" if isinstance(v, bytes) else "?" for v in values.values())
            sql = f"INSERT INTO {table}({', '.join(values)}) VALUES({', '.join(marks)})"
            self.ids[key] = self.db.execute(sql, list(values.values())).lastrowid
        return self.ids[key]

    def watch(self, since, until, pid=100, name="app", **columns):
        """Starts a run and a process, to which the samples that follow belong."""
        self.run = self.row("run", host="host", boot_id="boot", pid=1, kind="watch",
                            capture="auto", rate_hz=RATE, start_us=micros(since), start_mono_us=0,
                            alive_us=micros(until), ended=1)
        self.process = self.row("process", boot_id="boot", pid=pid, start_ticks=1, image=1,
                                name=name, **columns)
        self.row("watch", run=self.run, process=self.process, start_us=micros(since))

    def location(self, frame):
        if isinstance(frame, bytes):
            module, symbol, line = None, frame, None
        else:
            module, symbol, line = re.fullmatch(r"(?:(.*)!)?(.*?)(?::(\d+))?", frame, re.S).groups()
        path = f"/bin/{module or 'app'}"
        module_id = self.row("module", build_id=path + self.build, owner_uid=0, path=path, is_elf=1)
        start = int(symbol, 16) if symbol[:2] == "0x" else 0
        address = start or self.ids.setdefault(("address", frame), 0x1000 + len(self.ids))
        file = "" if module else self.source
        location = self.row("location", module=module_id, address=address)
        function = self.row("function", module=module_id, raw_name="" if start else symbol,
                            file=file, start=start)
        self.row("symbol", location=location, inline_depth=0, function=function,
                 file=file if line else None, line=line and int(line))
        return location

    def place(self, stack, thread="main", cut=False, kind=None, syscall="", wchan="", object="",
              **state):
        """The thread, stack and state columns. `stack` may also be a list of frames."""
        frames = stack.split(" < ") if stack and isinstance(stack, str) else stack
        locations = json.dumps([self.location(frame) for frame in frames])
        tid = self.ids.setdefault(("tid", thread), 100 + sum(k[0] == "tid" for k in self.ids))
        return dict(
            thread=self.row("thread", process=self.process, tid=tid, start_ticks=1, name=thread),
            stack=self.row("stack", hash=hash((locations, cut)), cut=cut, locations=locations),
            state=self.row("state", kind=kind or ("sleeping" if syscall else "running"),
                           syscall=syscall, wchan=wchan, object=object, **state))

    def remember(self, place, when):
        self.db.execute("DELETE FROM latest WHERE thread = ?", [place["thread"]])
        self.row("latest", run=self.run, at_us=micros(when), cpu_ns=len(self.ids), switches=0,
                 io_bytes=0, **place)

    def bucket(self, when, length=10):
        return self.row("bucket", run=self.run, start_us=micros(when), length_us=length * 10**6)

    def sample(self, when, stack, seconds=10, length=10, **how):
        """`seconds` of a thread's time, in the bucket that starts at `when`."""
        place = self.place(stack, **how)
        bucket = self.bucket(when, length)
        wall_us = round(seconds * 1e6)
        self.row("sample", bucket=bucket, n=round(seconds * RATE), wall_us=wall_us,
                 cpu_us=0 if how.get("syscall") or how.get("kind") else wall_us, **place)
        self.remember(place, when)

    def sleep(self, since, until, stack, **how):
        """`until` is None if it lasts to the end of the run."""
        place = self.place(stack, **how)
        self.row("span", run=self.run, start_us=micros(since), end_us=until and micros(until),
                 **place)
        self.remember(place, since)
