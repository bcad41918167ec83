daemon_dependencies += [dependency('libdeflate'), dependency('liblzma'), dependency('libzstd')]

daemon_sources += files(
  'dynamic.c',
  'image.c',
  'inflate.c',
  'intervals.c',
  'section.c',
  'unwind_table.c',
)
