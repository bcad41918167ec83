# Only its headers: it is loaded when a command needs it.
libcurl = dependency('libcurl', required: get_option('fleet'))
if libcurl.found()
  cli_dependencies += [
    libcurl.partial_dependency(compile_args: true, includes: true),
    cc.find_library('dl', required: false),
  ]
  cli_sources += files(
    'client.c',
    'fields.c',
    'findings.c',
    'profiles.c',
    'samples.c',
    'tables.c',
    'texts.c',
    'upload.c',
  )
else
  cli_sources += files('absent.c')
endif
