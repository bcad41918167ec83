"""Debian's kernels under QEMU: for the soak's kernel part, and for ./bootstrap arm64."""
