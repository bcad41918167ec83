daemon_sources += files(
  'asleep.c',
  'capture.c',
  'event.c',
  'kernel.c',
  'probes.c',
  'socket_sites.c',
  'tracer.c',
)
