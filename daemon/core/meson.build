daemon_dependencies += dependency('liblz4')

daemon_sources += files(
  'binaries.c',
  'core.c',
  'unpack.c',
)
