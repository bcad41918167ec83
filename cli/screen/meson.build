cli_sources += files(
  'content.c',
  'model.c',
  'screen.c',
)
