json_c = dependency('json-c')
ncurses = dependency('ncursesw')
libiberty = cc.find_library('iberty', has_headers: 'libiberty/demangle.h')

cli_sources = []
cli_dependencies = [common, json_c, libiberty, ncurses]
subdir('rules')
subdir('runtimes')
subdir('query')
subdir('verdict')
subdir('render')
subdir('views')
subdir('screen')
subdir('formats')
subdir('fleet')
subdir('commands')

cli = declare_dependency(
  link_with: static_library('cli', cli_sources, dependencies: cli_dependencies),
  dependencies: cli_dependencies)
