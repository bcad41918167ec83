cli_sources += files(
  'buffer.c',
  'document.c',
  'frames.c',
  'output.c',
  'page.c',
  'table.c',
  'terminal.c',
)
