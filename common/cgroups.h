// What a process's cgroups say about it.
//
// They are kept as text: its path in each hierarchy, a line each. If it is in a container whose
// name is known, a last line is CGROUPS_NAME_KEY and that name. The text may be NULL.
#pragma once
#include <stddef.h>

#define CGROUPS_NAME_KEY "container="

// A part of that text. Its length is 0 if there is none.
struct cgroups_part {
	const char *start;
	int length;
};

// The innermost systemd unit that is not a slice.
struct cgroups_part cgroups_unit(const char *cgroups);
// The 64 digits that Docker, Podman, containerd and CRI-O know a container by.
struct cgroups_part cgroups_container_id(const char *cgroups);
// Under Kubernetes it is POD/CONTAINER.
struct cgroups_part cgroups_container_name(const char *cgroups);
// The name, or else the id as the runtimes shorten it.
struct cgroups_part cgroups_container(const char *cgroups);
