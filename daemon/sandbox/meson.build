daemon_sources += files(
  'filter.c',
  'launcher.c',
  'requests.c',
  'server.c',
)
daemon_dependencies += dependency('libseccomp', version: '>=2.5')
