# Turns a file into `const char NAME[]`, NUL-terminated: views.sql becomes views_sql.
embed = generator(find_program('embed.sh'), output: '@PLAINNAME@.c', arguments: ['@INPUT@', '@OUTPUT@'])

common_sources = files(
  'alloc.c',
  'background.c',
  'cgroups.c',
  'check.c',
  'cmdline.c',
  'error.c',
  'file.c',
  'flags.c',
  'inifile.c',
  'log.c',
  'map.c',
  'selector.c',
  'sizes.c',
  'store/fact_reader.c',
  'store/locks.c',
  'store/references.c',
  'store/schema.c',
  'store/sql.c',
  'store/store.c',
  'store/syscalls.c',
  'text.c',
  'times.c',
)
common_sources += embed.process(
  'store/format1.sql',
  'store/format2/digests.sql',
  'store/format2/durations.sql',
  'store/format2/facts.sql',
  'store/format2/pidfiles.sql',
  'store/format2/states.sql',
  'store/format2/targets.sql',
  'store/format2/tasks.sql',
  'store/format2/terminals.sql',
  'store/format2/variables.sql',
  'store/views.sql',
)

common = declare_dependency(
  link_with: static_library('common', common_sources,
    include_directories: root, dependencies: [inih, libm, sqlite]),
  include_directories: root,
  dependencies: [inih, libm, sqlite])
