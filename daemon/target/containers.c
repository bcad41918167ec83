#include "daemon/target/containers.h"
#include "common/alloc.h"
#include "common/background.h"
#include "common/cgroups.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/sizes.h"
#include "common/text.h"
#include <glob.h>
#include <json.h>
#include <limits.h>
#include <pwd.h>
#include <stdarg.h>
#include <sys/param.h>

#define REMEMBERED_US (10 * SECOND_US)
#define LARGEST_FILE (4 * MIB)
enum {
	LONGEST_NAME = 320,
	MOST_FILES = 32, // For one pattern.
};

DEFINE_AUTO(json_object *, json_object_put)

struct known {
	char name[LONGEST_NAME]; // Empty if it has none.
};

static struct map known; // By the hash of the id.
static int64_t forget_us;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static json_object *read_json(const char *path)
{
	AUTO(free) char *text = NULL;
	AUTO(error_free) struct error *err = file_read_text(path, LARGEST_FILE, &text);
	return err ? NULL : json_tokener_parse(text);
}

static const char *text_of(json_object *value)
{
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

static const char *text_at(json_object *object, const char *key)
{
	return text_of(json_object_object_get(object, key));
}

static size_t length_of(json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

// `state` is Docker's record, an OCI runtime's config.json, or Podman's list of all containers.
static char *name_in(json_object *state, const char *id)
{
	json_object *notes = json_object_object_get(state, "annotations")
				     ?: json_object_object_get(
						json_object_object_get(state, "Config"), "Labels");
	const char *pod = text_at(notes, "io.kubernetes.cri.sandbox-name")
				  ?: text_at(notes, "io.kubernetes.pod.name");
	const char *name = text_at(notes, "io.kubernetes.cri.container-name")
				   ?: text_at(notes, "io.kubernetes.container.name");
	if (pod)
		return xasprintf("%s%s%s", pod, name ? "/" : "", name ?: "");
	name = text_at(state, "Name") ?: text_at(notes, "nerdctl/name");
	for (size_t i = 0; i < length_of(state) && !name; i++) {
		json_object *entry = json_object_array_get_idx(state, i);
		json_object *names = json_object_object_get(entry, "names");
		if (text_equal(text_at(entry, "id"), id) && length_of(names))
			name = text_of(json_object_array_get_idx(names, 0));
	}
	return name ? xstrdup(name + (*name == '/')) : NULL;
}

// Looks in the files that match `pattern`, a printf format.
PRINTF(2, 3) static char *search(const char *id, const char *pattern, ...)
{
	char wanted[PATH_MAX], *name = NULL;
	va_list arguments;
	va_start(arguments, pattern);
	vsnprintf(wanted, sizeof wanted, pattern, arguments);
	va_end(arguments);
	glob_t paths = { 0 };
	glob(wanted, GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && i < MOST_FILES && !name; i++) {
		AUTO(json_object_put) json_object *state = read_json(paths.gl_pathv[i]);
		name = name_in(state, id);
	}
	globfree(&paths);
	return name;
}

// Below /var/lib, its counterpart in the home of a user who runs containers without root, or /run
// for Podman's transient store.
static char *search_data(const char *id, const char *folder)
{
	return search(id, "%s/docker/containers/%s/config.v2.json", folder, id)
		       ?: search(id, "%s/containers/storage/*-containers/*containers.json", folder);
}

static char *search_home(const char *id, const char *cgroups)
{
	static const char slice[] = "/user.slice/user-";
	const char *uid = strstr(cgroups, slice);
	struct passwd entry, *user = NULL;
	char strings[4096];
	if (uid)
		getpwuid_r((uid_t)strtoul(uid + strlen(slice), NULL, 10), &entry, strings,
			   sizeof strings, &user);
	AUTO(free) char *folder = user ? xasprintf("%s/.local/share", user->pw_dir) : NULL;
	return folder ? search_data(id, folder) : NULL;
}

static char *read_name(const char *id, const char *cgroups)
{
	AUTO(json_object_put) json_object *docker = read_json("/etc/docker/daemon.json");
	const char *moved = text_at(docker, "data-root");
	return search(id, "{/run,/run/k3s,/run/k0s,/var/snap/microk8s/common/run}/containerd/"
"io.containerd.runtime.*/*/%s/config.json", id)
		       ?: search(id, "/run/containers/storage/*/%s/userdata/config.json", id)
		       ?: search(id, "%s/containers/%s/config.v2.json",
				 moved ?: "/var/snap/docker/common/var-lib-docker", id)
		       ?: search_data(id, "/var/lib") ?: search_data(id, "/run")
				  ?: search_home(id, cgroups);
}

static bool recall(uint64_t key, struct known *out)
{
	LOCK_SCOPE(&lock);
	if (clock_us(CLOCK_MONOTONIC) >= forget_us) {
		map_clear(&known);
		forget_us = clock_us(CLOCK_MONOTONIC) + REMEMBERED_US;
	}
	const struct known *found = MAP_FIND(&known, key);
	if (found)
		*out = *found;
	return found;
}

char *containers_find_name(const char *cgroups)
{
	struct cgroups_part part = cgroups_container_id(cgroups);
	if (!part.length)
		return NULL;
	AUTO(free) char *id = xstrndup(part.start, part.length);
	uint64_t key = hash_text(0, id);
	struct known container = { 0 };
	if (!recall(key, &container)) {
		AUTO(free) char *name = read_name(id, cgroups);
		if (name)
			memcpy(container.name, name, MIN(strcspn(name, "\n"), LONGEST_NAME - 1));
		LOCK_SCOPE(&lock);
		*MAP_GET(&known, key, struct known) = container;
	}
	return *container.name ? xstrdup(container.name) : NULL;
}
