daemon_sources += files(
  'asleep.c',
  'beside.c',
  'deep.c',
  'event.c',
  'kernel.c',
  'probes.c',
  'route.c',
  'timer.c',
  'tracer.c',
)
