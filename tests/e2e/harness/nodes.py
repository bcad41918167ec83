"""For tests of Node.js."""
import struct
from pathlib import Path

from .needs import need


def disguise_version(lab, pid):
    """Makes the process's V8 say that it is version 99."""
    files = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
             if line.split()[2] == "00000000" and "node" in line.rsplit("/")[-1]]
    start, *_, binary = next((file for file in files if "libnode" in file[-1]), files[0])
    symbol = next(line for line in lab.run(need("nm"), "-Dp", binary).stdout.splitlines()
                  if line.endswith("_ZN2v88internal7Version6major_E"))
    with open(binary, "rb") as file:
        is_fixed = file.read(17)[16] == 2  # ET_EXEC
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(symbol.split()[0], 16) + (0 if is_fixed else int(start.split("-")[0], 16)))
        memory.write(struct.pack("i", 99))
