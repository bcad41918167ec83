daemon_sources += files(
  'asleep.c',
  'capture.c',
  'deep.c',
  'event.c',
  'kernel.c',
  'probes.c',
  'route.c',
  'timer.c',
  'tracer.c',
)
