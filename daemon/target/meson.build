daemon_sources += files(
  'access.c',
  'capture.c',
  'departed.c',
  'identity.c',
  'live.c',
  'maps.c',
  'procfs.c',
  'quota.c',
  'sleep_age.c',
  'state.c',
  'target.c',
  'task.c',
)
