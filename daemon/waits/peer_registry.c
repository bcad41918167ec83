#include "daemon/waits/peer_registry.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/map.h"
#include "common/text.h"
#include "daemon/waits/lookup.h"
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define NAME_LASTS_US (10 * MINUTE_US)
#define NAMES_ADVANCE_US MINUTE_US // How far ahead searches may spend their share.
#define CLAIM_LASTS_US (5 * SECOND_US)
enum {
	COST_SHARE = 300,
	MOST_ENTRIES = 4096, // Of either map, which is then emptied.
};

struct known_name {
	char text[sizeof((struct peer){ 0 }.name)];
	int64_t at_us;
};

struct claim {
	pid_t pid;
	int64_t at_us;
};

struct peer_registry {
	pthread_mutex_t mutex;
	int64_t paid_us[PEER_COST_COUNT];
	struct map names, claims;
};

struct peer_registry *peer_registry_new(void)
{
	struct peer_registry *registry = NEW(struct peer_registry);
	pthread_mutex_init(&registry->mutex, NULL);
	return registry;
}

void peer_registry_free(struct peer_registry *registry)
{
	map_clear(&registry->names);
	map_clear(&registry->claims);
	free(registry);
}

int64_t peer_registry_charge(struct peer_registry *registry, enum peer_cost cost, int64_t cpu_us,
			     int64_t now_us)
{
	int64_t used_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_us;
	LOCK_SCOPE(&registry->mutex);
	return registry->paid_us[cost] =
		       MAX(registry->paid_us[cost], now_us) + COST_SHARE * used_us;
}

int64_t peer_registry_paid_us(struct peer_registry *registry, enum peer_cost cost)
{
	LOCK_SCOPE(&registry->mutex);
	return registry->paid_us[cost];
}

// The system service that a process belongs to, or NULL.
static char *read_unit(pid_t pid)
{
	AUTO(free) char *cgroups = proc_read_all(pid, "cgroup", NULL);
	char *end = cgroups ? strstr(cgroups, ".service\n") : NULL;
	if (!end)
		return NULL;
	end[strlen(".service")] = '\0';
	return xstrdup(basename(cgroups));
}

// "shop.service" says more than the name of its interpreter, but "postgresql@15-main.service" says
// no more than "postgres".
static void search(uint64_t inode, pid_t waiter, struct known_name *out)
{
	struct lookup_cache cache = { 0 };
	AUTO(free) char *link = xasprintf("socket:[%" PRIu64 "]", inode);
	struct descriptors found = descriptors_find(&cache, waiter, link);
	pid_t pid = 0;
	FOR_EACH(descriptor, &found)
		pid = pid > 1 ? pid : descriptor->pid; // Init keeps the sockets that it hands out.
	lookup_cache_clear(&cache);
	AUTO(free) char *program = pid ? proc_read_all(pid, "comm", NULL) : NULL;
	if (!program)
		return;
	// Some servers add their role: "gunicorn: master".
	program[strcspn(program, ":\n")] = '\0';
	AUTO(free) char *unit = read_unit(pid);
	AUTO(free) char *own_unit = read_unit(waiter);
	bool says_more = unit && !text_starts_with(unit, program) && !text_equal(unit, own_unit);
	snprintf(out->text, sizeof out->text, "%s", says_more ? unit : program);
}

static struct known_name recall(struct peer_registry *registry, uint64_t key)
{
	LOCK_SCOPE(&registry->mutex);
	const struct known_name *known = MAP_FIND(&registry->names, key);
	return known ? *known : (struct known_name){ 0 };
}

void peer_registry_name(struct peer_registry *registry, uint64_t key, uint64_t inode, pid_t pid,
			int64_t now_us, struct peer *peer)
{
	struct known_name name = recall(registry, key);
	if (inode && (!name.at_us || now_us - name.at_us > NAME_LASTS_US) &&
	    peer_registry_paid_us(registry, COST_OF_NAMES) - now_us < NAMES_ADVANCE_US) {
		int64_t cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
		name = (struct known_name){ .at_us = now_us };
		search(inode, pid, &name);
		peer_registry_charge(registry, COST_OF_NAMES, cpu_us, now_us);
		LOCK_SCOPE(&registry->mutex);
		if (registry->names.count == MOST_ENTRIES)
			map_clear(&registry->names);
		*MAP_GET(&registry->names, key, struct known_name) = name;
	}
	memcpy(peer->name, name.text, sizeof peer->name);
}

bool peer_registry_claim(struct peer_registry *registry, uint64_t inode, pid_t pid, int64_t now_us)
{
	LOCK_SCOPE(&registry->mutex);
	if (registry->claims.count == MOST_ENTRIES)
		map_clear(&registry->claims);
	struct claim *claim = MAP_GET(&registry->claims, inode, struct claim);
	if (!claim->pid || claim->pid == pid || now_us - claim->at_us > CLAIM_LASTS_US)
		*claim = (struct claim){ pid, now_us };
	return claim->pid == pid;
}
