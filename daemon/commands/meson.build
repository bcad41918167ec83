daemon_sources += files(
  'child.c',
  'options.c',
  'probe.c',
  'prune.c',
  'read_core.c',
  'service.c',
  'session.c',
  'signals.c',
  'stop.c',
  'symbolize.c',
  'targets.c',
  'watch.c',
)
