daemon_sources += files(
  'beside.c',
  'deep.c',
  'event.c',
  'inherited.c',
  'kernel.c',
  'probes.c',
  'ring.c',
  'route.c',
  'timer.c',
  'tracer.c',
)
