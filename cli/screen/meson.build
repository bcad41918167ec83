cli_sources += files(
  'content.c',
  'model.c',
  'screen.c',
  'strip.c',
)
