daemon_sources += files(
  'account.c',
  'observer.c',
  'process.c',
  'runner.c',
  'running.c',
  'sampler.c',
  'task_watch.c',
  'thread.c',
  'visits.c',
)
