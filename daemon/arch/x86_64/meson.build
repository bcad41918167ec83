daemon_sources += files(
  'instructions.c',
  'registers.c',
  'syscalls.c',
)
