#include "daemon/capture/kernel.h"
#include "daemon/target/procfs.h"
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

struct version {
	long major, minor, patch;
};

static struct version parse_version(const char *text)
{
	char *end;
	struct version version = { .major = strtol(text, &end, 10) };
	if (*end == '.')
		version.minor = strtol(end + 1, &end, 10);
	if (*end == '.')
		version.patch = strtol(end + 1, &end, 10);
	return version;
}

bool kernel_release_is_unsafe(const char *release, const char *signature)
{
	struct version version = parse_version(release);
	if (version.major != 6)
		return false;
	// Ubuntu's release always says 6.18.0. The signature ends with the version behind it.
	const char *last_word = strrchr(signature, ' ');
	struct version upstream = parse_version(last_word ? last_word : "");
	if (upstream.major == version.major && upstream.minor == version.minor)
		version = upstream;
	if (version.minor != 19)
		return version.minor == 16 || version.minor == 17 ||
		       (version.minor == 18 && version.patch < 6);
	const char *candidate = strstr(release, "-rc") ?: strstr(release, ".rc");
	return !version.patch && candidate && strtol(candidate + strlen("-rc"), NULL, 10) < 5;
}

bool kernel_timers_are_unsafe(void)
{
	struct utsname host;
	char signature[128] = "";
	proc_read_at(AT_FDCWD, "/proc/version_signature", signature, sizeof signature);
	return uname(&host) != 0 || kernel_release_is_unsafe(host.release, signature);
}
