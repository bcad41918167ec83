daemon_sources += files(
  'beside.c',
  'deep.c',
  'event.c',
  'kernel.c',
  'probes.c',
  'route.c',
  'timer.c',
  'tracer.c',
)
