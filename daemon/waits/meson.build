daemon_sources += files(
  'answer.c',
  'descriptors.c',
  'file_locks.c',
  'futex.c',
  'lookup.c',
  'namespace.c',
  'pipes.c',
  'resolver.c',
  'socket_table.c',
  'sockets.c',
  'waiter.c',
  'waits.c',
)
