daemon_sources += files(
  'access.c',
  'identity.c',
  'maps.c',
  'procfs.c',
  'state.c',
  'task.c',
  'turn.c',
)
