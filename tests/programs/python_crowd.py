"""python_crowd.py FILE: 100 threads. Most wait on a queue, ten wake now and then, and one computes.

It counts its rounds of work in FILE, as a native 64-bit number, with no system call.
"""
import mmap
import queue
import sys
import threading
import time


def nest(depth, action):
    return nest(depth - 1, action) if depth else action()


def tick():
    while True:
        time.sleep(0.2)


def work():
    total = 0
    for i in range(5000):
        total += i * i
    return total


def serve():
    while True:
        work()
        rounds[0] += 1


with open(sys.argv[1], "w+b") as file:
    file.truncate(8)
    rounds = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
for number in range(99):
    action = tick if number < 10 else queue.Queue().get
    threading.Thread(target=nest, args=(10, action), daemon=True).start()
print("ready", flush=True)
nest(10, serve)
