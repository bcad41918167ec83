"""The soak's Python target. It computes, writes 200 KB to a pipe, and counts short writes.

After a line on stdin it prints "NAME COUNT" lines, as victim.c does.
"""
import os
import random
import select
import sys
import time

BLOCK = bytes(200_000)

read_end, write_end = os.pipe()
if os.fork() == 0:
    os.close(write_end)
    while os.read(read_end, 1 << 16):
        time.sleep(0.0002)
    os._exit(0)

calls = short_writes = 0
while not select.select([sys.stdin], [], [], 0)[0]:
    short_writes += os.write(write_end, BLOCK) < len(BLOCK)
    calls += 1
    if calls == 1:
        print("ready", flush=True)
    sum(n * n for n in range(random.randrange(10_000)))
print(f"fragile_calls {calls}\nshort_writes {short_writes}")
