project('pmp', 'c',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPMP_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wno-unused-parameter', '-Wno-missing-field-initializers', '-Wshadow',
    '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wformat=2', '-Wno-format-nonliteral'),
  language: 'c')

root = include_directories('.')
inih = dependency('inih')
libm = cc.find_library('m')
sqlite = dependency('sqlite3', version: '>=3.37')

subdir('common')
subdir('daemon')
subdir('cli')

# Both programs are linked here, so that they are neighbours in the build folder as in bindir.
pmpd = executable('pmpd', 'daemon/main.c', dependencies: daemon, install: true)
executable('pmp', 'cli/main.c', dependencies: cli, install: true)

subdir('man')
subdir('packaging')
subdir('tests')
