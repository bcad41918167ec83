daemon_sources += files(
  'census.c',
  'choice.c',
  'finder.c',
  'roster.c',
)
