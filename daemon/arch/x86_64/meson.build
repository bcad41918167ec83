daemon_sources += files(
  'decode.c',
  'idioms.c',
  'registers.c',
  'rule.c',
)

# Capstone has decoders for a dozen machines, and relocating their tables would cost each process
# 2 ms and 1.4 MB. So it is linked statically, with the entry points of the others set to nothing.
left_out = []
foreach name : ['AArch64', 'ARM', 'BPF', 'EVM', 'M680X', 'M68K', 'MOS65XX', 'Mips', 'PPC', 'RISCV',
  'SH', 'Sparc', 'SystemZ', 'TMS320C64x', 'TRICORE', 'WASM', 'XCore']
  left_out += '-Wl,--defsym=@0@_global_init=0,--defsym=@0@_option=0'.format(name)
endforeach
daemon_dependencies += declare_dependency(link_args: left_out,
  dependencies: dependency('capstone', version: '>=4', static: true))
