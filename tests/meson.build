# End-to-end tests and benchmarks compile their own programs: see e2e/harness/__init__.py.
cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('unit')
  subdir('fuzz')
  subdir('replay')
endif
