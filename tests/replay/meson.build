test('replay',
  executable('replay', 'judge.c', 'replay.c', 'threads.c',
    dependencies: [cmocka, cli, daemon, dependency('zlib')]),
  workdir: meson.current_source_dir(), suite: 'replay', timeout: 120)

# A pmpd that prints its observations, for record.py.
executable('pmpd-tapped', 'tap.c', objects: pmpd.extract_all_objects(recursive: false),
  dependencies: daemon, link_args: '-Wl,--wrap=observer_look')
