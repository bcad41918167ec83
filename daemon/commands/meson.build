daemon_sources += files(
  'child.c',
  'config.c',
  'options.c',
  'probe.c',
  'probe_host.c',
  'prune.c',
  'read_core.c',
  'service.c',
  'session.c',
  'settings.c',
  'signals.c',
  'status_line.c',
  'stop.c',
  'symbolize.c',
  'targets.c',
  'watch.c',
)
daemon_sources += files('../sandbox/filter.c', '../sandbox/launcher.c', '../sandbox/requests.c')
daemon_dependencies += dependency('libseccomp', version: '>=2.5')
