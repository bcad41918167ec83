machine = host_machine.cpu_family()
if machine not in ['aarch64', 'x86_64']
  error('pmpd has not been ported to ' + machine)
endif
daemon_dependencies += declare_dependency(include_directories: machine)

daemon_sources += files('rule.c', 'syscalls.c')
subdir(machine)
