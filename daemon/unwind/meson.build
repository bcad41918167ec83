daemon_sources += files(
  'calls.c',
  'cfi.c',
  'code.c',
  'expression.c',
  'frame_pointer.c',
  'module.c',
  'modules.c',
  'space.c',
  'stack.c',
  'trace.c',
  'walk.c',
  'way_out.c',
)
