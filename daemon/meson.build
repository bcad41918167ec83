libdw = dependency('libdw', version: '>=0.188')
libelf = dependency('libelf')
json_c = dependency('json-c')
threads = dependency('threads')

daemon_sources = []
daemon_dependencies = [common, json_c, libdw, libelf, threads]
subdir('arch')
subdir('elf')
subdir('target')
subdir('select')
subdir('sandbox')
subdir('core')
subdir('capture')
subdir('unwind')
subdir('symbols')
subdir('runtimes')
subdir('waits')
subdir('snapshot')
subdir('locals')
subdir('progress')
subdir('record')
subdir('sampler')
subdir('commands')

daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies)
