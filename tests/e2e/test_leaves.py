"""A sleeping thread has the stack that eu-stack finds by stopping it, in a leaf function too."""
import re

import pytest

from harness import functions, need, program, wait_for
from harness.binaries import HAS_LINK_REGISTER, PROTECTED, marked_line

CALLERS = {
    "leaves": ["main"], "direct": ["named", "direct"], "routine": ["routine"],
    "arguments": ["arguments"], "tail": ["tail"], "pointer": ["through_pointer", "pointer"],
    "signalled": ["handler", "signalled"], "twice": ["locks_twice", "twice"], "twin": ["twin"],
    "stale": ["covers", "stale"],
}


def start(lab, *argv):
    target = lab.start(*argv)
    wait_for(lambda: set(target.thread_states().values()) == {"S"})
    return target


def own(thread):
    return [(frame["function"], frame["line"]) for frame in thread["stack"]
            if frame["function"] == "[cut]" or (frame["file"] or "").endswith("leaves.c")]


def eu_stack(lab, pid):
    """For each thread, the last three digits of each call's address."""
    text = lab.run(need("eu-stack"), "-q", "-a", "-p", pid, status=None).stdout
    return {int(tid): [int(pc, 16) - bool(less) & 0xfff
                       for pc, less in re.findall(r"#\d+ +0x(\w+)( - 1)?", frames)]
            for tid, frames in re.findall(r"TID (\d+):\n((?:#.*\n)*)", text)}


@pytest.mark.parametrize("command", [
    "gcc -O2 -fno-omit-frame-pointer", f"gcc -O2 -fomit-frame-pointer {PROTECTED}",
    "gcc -O2 -fno-plt", "clang -O2 -fomit-frame-pointer",
    f"clang -O2 -fno-omit-frame-pointer {PROTECTED} -fuse-ld=lld", "gcc -O2 -static"])
def test_the_caller_of_a_leaf_is_right_or_said_to_be_unknown(lab, command):
    cc, flags = command.split(maxsplit=1)
    target = start(lab, program("leaves", cc=cc, flags=f"-g {flags}"))
    threads = {thread["name"]: thread for thread in lab.json("dump", target.pid)["threads"]}
    assert threads.keys() == CALLERS.keys()
    for name, thread in threads.items():
        right = [(caller, marked_line("leaves", caller)) for caller in CALLERS[name]]
        # These three leave no proof on such a machine.
        doubted = {"twice": [("locks_twice", None), right[-1]], "stale": [],
                   "signalled": [("[cut]", None), right[-1]]}.get(name)
        if HAS_LINK_REGISTER and own(thread) == doubted:
            assert thread["truncated"] == (name != "twice")
        else:
            assert own(thread) == right and not thread["truncated"], functions(thread["stack"])


@pytest.mark.parametrize("flags", ["-fno-omit-frame-pointer", "-fomit-frame-pointer"])
def test_the_addresses_are_those_of_eu_stack(lab, flags):
    target = start(lab, program("leaves", flags=f"-O2 -g {flags}"))
    threads = lab.json("dump", target.pid)["threads"]
    theirs = eu_stack(lab, target.pid)
    for thread in threads:
        if thread["name"] not in ("twice", "stale", "signalled"):
            ours = [int(frame["address"], 16) & 0xfff
                    for frame in thread["stack"] if not frame["inlined"]]
            # The stop may move the innermost back to its system call.
            assert ours[1:] == theirs[thread["tid"]][1:], thread["name"]
