daemon_sources += files(
  'decode.c',
  'idioms.c',
  'registers.c',
  'rule.c',
)
