# Every PART/NAME.c is a test program, linked against the dependency called PART. So is every
# PART/MACHINE/NAME.c of the machine that is built for.
# The files are listed at configuration: after adding one, run `ninja -C build reconfigure`.
listing = 'ls */*.c */@0@/*.c'.format(host_machine.cpu_family())
foreach source : run_command('sh', '-c', listing, check: true).stdout().split()
  part = source.split('/')[0]
  name = part + '_' + source.split('/')[-1].split('.')[0]
  test(name, executable(name, source, dependencies: [cmocka, get_variable(part)]),
    suite: part, timeout: 120)
endforeach
