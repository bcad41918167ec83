daemon_sources += files('snapshot.c')
