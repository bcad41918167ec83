cli_sources += files(
  'julia.c',
  'runtimes.c',
)
