// The names of containers, from the files in which their runtimes keep them. No daemon is asked,
// since it may be what is hung.
#pragma once

// The name of the container that these cgroups are in, or NULL. It may block. The caller frees it.
char *containers_find_name(const char *cgroups);
