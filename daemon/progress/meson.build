daemon_sources += files(
  'evidence.c',
  'homes.c',
  'lasting.c',
  'motion.c',
  'progress.c',
  'repeats.c',
  'slots.c',
  'socket_sites.c',
  'stall.c',
  'waiting.c',
  'watching.c',
)
