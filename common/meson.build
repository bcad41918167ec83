# Turns a file into `const char NAME[]`, NUL-terminated: schema.sql becomes schema_sql.
embed = generator(find_program('embed.sh'), output: '@PLAINNAME@.c', arguments: ['@INPUT@', '@OUTPUT@'])

common_sources = files(
  'alloc.c',
  'background.c',
  'check.c',
  'error.c',
  'file.c',
  'log.c',
  'map.c',
  'selector.c',
  'sizes.c',
  'store/locks.c',
  'store/sql.c',
  'store/store.c',
  'text.c',
  'times.c',
)
common_sources += embed.process('store/schema.sql', 'store/views.sql')

common = declare_dependency(
  link_with: static_library('common', common_sources,
    include_directories: root, dependencies: [libm, sqlite]),
  include_directories: root,
  dependencies: [libm, sqlite])
