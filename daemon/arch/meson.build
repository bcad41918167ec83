# Capstone has decoders for a dozen machines, and relocating their tables would cost each process
# 2 ms and 1.4 MB. So it is linked statically, with the entry points of the others set to nothing.
capstone_machines = {'x86_64': 'X86'}
machine = host_machine.cpu_family()
if machine not in capstone_machines
  error('pmpd has not been ported to ' + machine)
endif
capstone = dependency('capstone', version: '>=4', static: true)
left_out = []
foreach name : ['AArch64', 'ARM', 'BPF', 'EVM', 'M680X', 'M68K', 'MOS65XX', 'Mips', 'PPC', 'RISCV',
  'SH', 'Sparc', 'SystemZ', 'TMS320C64x', 'TRICORE', 'WASM', 'X86', 'XCore']
  if name != capstone_machines[machine]
    left_out += '-Wl,--defsym=@0@_global_init=0,--defsym=@0@_option=0'.format(name)
  endif
endforeach
daemon_dependencies += declare_dependency(dependencies: capstone, link_args: left_out,
  include_directories: machine)

daemon_sources += files('syscalls.c')
subdir(machine)
