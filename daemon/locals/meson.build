daemon_sources += files(
  'changes.c',
  'listing.c',
  'locals.c',
  'print.c',
  'value.c',
)
