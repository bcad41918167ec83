#include "daemon/record/ids.h"
#include "common/cmdline.h"
#include "common/hash.h"
#include "daemon/select/census.h"
#include <stdio.h>

enum {
	CACHE_SLOTS = 8192
};

// Seeds that keep the kinds apart in the one cache.
enum kind {
	PROCESS = 1,
	THREAD,
	STATE,
	STACK,
	MODULE,
	LOCATION,
};

// The cache is direct-mapped, so its size is fixed. A miss costs one index search.
struct slot {
	uint64_t key;
	int64_t id;
};

struct ids {
	struct writer *writer;
	struct naming *naming;
	struct boot_id boot;
	struct slot cache[CACHE_SLOTS];
};

struct ids *ids_new(struct writer *writer, struct naming *naming)
{
	struct ids *ids = NEW(struct ids);
	ids->writer = writer;
	ids->naming = naming;
	ids->boot = census_boot_id();
	return ids;
}

const char *ids_boot(const struct ids *ids)
{
	return ids->boot.text;
}

// The epoch is part of the key, so a new one empties the cache.
static uint64_t key_for(const struct ids *ids, enum kind kind, uint64_t hash)
{
	return hash_word(hash_word(hash_word(0, kind), writer_epoch(ids->writer)), hash);
}

static int64_t cached(const struct ids *ids, uint64_t key)
{
	const struct slot *slot = &ids->cache[key % CACHE_SLOTS];
	return slot->key == key ? slot->id : 0;
}

static int64_t remember(struct ids *ids, uint64_t key, int64_t id)
{
	ids->cache[key % CACHE_SLOTS] = (struct slot){ key, id };
	return id;
}

static uint64_t hash_process(const struct identity *process)
{
	return hash_word(hash_word(hash_word(0, process->pid), process->start_ticks),
			 process->image);
}

int64_t ids_process(struct ids *ids, const struct identity *process)
{
	uint64_t key = key_for(ids, PROCESS, hash_process(process));
	int64_t id = cached(ids, key);
	if (!id)
		id = writer_insert(
			ids->writer,
			"SELECT id FROM process"
			" WHERE boot_id = ? AND pid = ? AND start_ticks = ? AND image = ?",
			"INSERT INTO process(boot_id, pid, start_ticks, image,"
			" parent_pid, uid, name, executable, command, cgroups)"
			" VALUES(?, ?, ?, ?, ?, ?, ifnull(?, ''), ?, ?, ?)",
			"sdiidissss", ids->boot.text, process->pid, process->start_ticks,
			process->image, process->parent_pid, (int64_t)process->uid, process->name,
			process->executable, process->command, process->cgroups);
	// An earlier run may have selected it by another --match, or by none.
	const char *tags =
		process->command ? strstr(process->command, " " CMDLINE_TAG_START) : NULL;
	if (id && tags)
		writer_run(ids->writer,
			   "UPDATE process SET command = ifnull(command, name) || ?2"
			   " WHERE id = ?1 AND NOT instr(ifnull(command, ''), ?2)",
			   "is", id, tags);
	return remember(ids, key, id);
}

int64_t ids_thread(struct ids *ids, const struct thread_key *thread)
{
	uint64_t hash = hash_word(hash_process(thread->process), thread->tid);
	uint64_t key = key_for(ids, THREAD, hash_word(hash, thread->start_ticks));
	int64_t id = cached(ids, key);
	if (!id)
		id = writer_insert(
			ids->writer,
			"SELECT id FROM thread WHERE process = ? AND tid = ? AND start_ticks = ?",
			"INSERT INTO thread(process, tid, start_ticks, name) VALUES(?, ?, ?, '')",
			"idi", ids_process(ids, thread->process), thread->tid, thread->start_ticks);
	return remember(ids, key, id);
}

int64_t ids_state(struct ids *ids, const struct state *state)
{
	static const char *const queues[] = {
		[QUEUE_NONE] = "", [QUEUE_CROWDED] = "crowded", [QUEUE_THROTTLED] = "throttled"
	};
	uint64_t key = key_for(ids, STATE, hash_bytes(0, state, sizeof *state));
	const char *kind = state_kind_name(state->kind);
	int64_t id = cached(ids, key);
	if (!id)
		id = writer_insert(
			ids->writer,
			"SELECT id FROM state WHERE kind = ? AND syscall = ? AND wchan = ?"
			" AND object = ? AND queued = ? AND peer = ? AND peer_name = ? AND asked = "
			"?",
			"INSERT INTO state(kind, syscall, wchan, object, queued, peer, peer_name, "
			"asked)"
			" VALUES(?, ?, ?, ?, ?, ?, ?, ?)",
			"sssssssd", kind, state->syscall, state->wchan, state->object,
			queues[state->queued], state->peer.address, state->peer.name,
			state->peer.asked);
	return remember(ids, key, id);
}

static int64_t module_id(struct ids *ids, const struct module *module)
{
	uint64_t key = key_for(ids, MODULE, module->hash);
	int64_t id = cached(ids, key);
	if (!id)
		id = writer_insert(
			ids->writer, "SELECT id FROM module WHERE build_id = ? AND owner_uid = ?",
			"INSERT INTO module(build_id, owner_uid, path, is_elf) VALUES(?, ?, ?, ?)",
			"sisd", module->build_id, (int64_t)module->owner, module->path,
			module->is_elf);
	return remember(ids, key, id);
}

int64_t ids_location(struct ids *ids, const struct place *place)
{
	if (!place->module)
		return 0;
	uint64_t key = key_for(ids, LOCATION, hash_word(place->module->hash, place->address));
	int64_t id = cached(ids, key);
	if (id)
		return id;
	int64_t module = module_id(ids, place->module);
	id = writer_run(ids->writer, "SELECT id FROM location WHERE module = ? AND address = ?",
			"ii", module, place->address);
	if (!id) {
		id = writer_insert(ids->writer, NULL,
				   "INSERT INTO location(module, address) VALUES(?, ?)", "ii",
				   module, place->address);
		naming_add(ids->naming, place, module, id);
	}
	return remember(ids, key, id);
}

int64_t ids_find_stack(struct ids *ids, const struct stack *stack)
{
	int64_t id = cached(ids, key_for(ids, STACK, stack->hash));
	return id ? id
		  : writer_run(ids->writer, "SELECT id FROM stack WHERE hash = ?", "i",
			       stack->hash);
}

int64_t ids_stack(struct ids *ids, const struct stack *stack)
{
	uint64_t key = key_for(ids, STACK, stack->hash);
	int64_t id = cached(ids, key);
	if (id)
		return id;
	for (size_t i = 0; i < stack->depth; i++)
		if (i == 0 || stack->places[i].module != stack->places[i - 1].module)
			naming_meet(ids->naming, stack->places[i].module);
	id = ids_find_stack(ids, stack);
	if (id)
		return remember(ids, key, id);
	AUTO(free)
	char *json = xmalloc(stack->depth * sizeof ",-9223372036854775808" + sizeof "[]");
	char *end = stpcpy(json, "[");
	for (size_t i = 0; i < stack->depth; i++)
		end += sprintf(end, i ? ",%lld" : "%lld",
			       (long long)ids_location(ids, &stack->places[i]));
	stpcpy(end, "]");
	id = writer_insert(ids->writer, NULL,
			   "INSERT INTO stack(hash, cut, locations) VALUES(?, ?, ?)", "ids",
			   stack->hash, stack->cut, json);
	return remember(ids, key, id);
}
