daemon_sources += files(
  'changes.c',
  'locals.c',
  'print.c',
  'transcript.c',
  'value.c',
)
