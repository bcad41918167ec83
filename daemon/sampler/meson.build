daemon_sources += files(
  'account.c',
  'evidence.c',
  'observer.c',
  'opener.c',
  'process.c',
  'runner.c',
  'running.c',
  'sampler.c',
  'thread.c',
  'visits.c',
)
