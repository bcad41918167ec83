daemon_sources += files(
  'attempts.c',
  'beside.c',
  'deep.c',
  'event.c',
  'inherited.c',
  'kernel.c',
  'probes.c',
  'ring.c',
  'route.c',
  'stores.c',
  'timer.c',
  'tracer.c',
)
