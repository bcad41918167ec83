daemon_sources += files(
  'awake.c',
  'breakpoints.c',
  'call_watch.c',
  'facts.c',
  'homes.c',
  'new_work.c',
  'open_calls.c',
  'progress.c',
  'repeats.c',
  'stall.c',
  'traffic.c',
  'waiting.c',
)
