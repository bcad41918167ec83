cli_sources += files(
  'load.c',
  'match.c',
  'parse.c',
)
# In the order in which they are read.
rule_names = [
  'kernel',
  'glibc',
  'libstdcxx',
  'rust',
  'go',
  'jvm',
  'julia',
  'python',
  'ruby',
  'php',
  'perl',
  'lua',
  'bash',
  'libuv',
  'node',
  'servers',
  'clients',
  'mysql',
  'nginx',
  'postgresql',
  'redis',
]
rule_files = []
foreach name : rule_names
  rule_files += files(name + '.ini')
endforeach
configure_file(input: 'built_in.h.in', output: 'built_in.h', configuration: {
  'declared': '_ini[], '.join(rule_names) + '_ini[]',
  'listed': '_ini, '.join(rule_names) + '_ini',
})
cli_sources += embed.process(rule_files)
install_data(rule_files, install_dir: get_option('datadir') / 'pmp' / 'rules')
