#include "cli/query/locals.h"
#include "cli/query/variables.h"
#include "common/hash.h"
#include "common/map.h"
#include <fcntl.h>
#include <stdio.h>

struct locals {
	struct map frames; // Arrays, by the hash of a frame's place.
};

// With `inlined_at`, these say which frame a line is about.
static const char *const place_keys[] = { "pid", "tid", "task", "depth", "address" };

static void add_line(struct locals *locals, const char *line)
{
	json_object *variable = json_tokener_parse(line);
	if (!json_object_is_type(variable, json_type_object)) {
		json_object_put(variable);
		return;
	}
	uint64_t place[ARRAY_SIZE(place_keys)];
	for (size_t i = 0; i < ARRAY_SIZE(place); i++) {
		place[i] = json_object_get_uint64(json_object_object_get(variable, place_keys[i]));
		json_object_object_del(variable, place_keys[i]);
	}
	uint64_t key =
		hash_text(hash_bytes(0, place, sizeof place),
			  json_object_get_string(json_object_object_get(variable, "inlined_at")));
	json_object_object_del(variable, "inlined_at");
	json_object **frame = MAP_GET(&locals->frames, key, json_object *);
	*frame = *frame ?: json_object_new_array();
	json_object_array_add(*frame, variable);
}

struct locals *locals_read(int fd)
{
	struct locals *locals = NEW(struct locals);
	FILE *file = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), "r");
	if (!file)
		return locals;
	AUTO(free) char *line = NULL;
	size_t size = 0;
	for (lseek(fd, 0, SEEK_SET); getline(&line, &size, file) > 0;)
		add_line(locals, line);
	fclose(file);
	return locals;
}

void locals_free(struct locals *locals)
{
	if (!locals)
		return;
	MAP_EACH(json_object *, frame, &locals->frames)
		json_object_put(*frame);
	map_clear(&locals->frames);
	free(locals);
}

json_object *locals_find(struct stack_locals of, size_t index)
{
	if (!of.locals)
		return NULL;
	AUTO(free) char *inlined_at = variables_inlined_at(of.stack, index);
	uint64_t place[] = { of.pid, of.tid, of.task, stack_depth_of(of.stack, index),
			     of.stack->frames[index]->address };
	uint64_t key = hash_text(hash_bytes(0, place, sizeof place), inlined_at);
	json_object *const *frame = MAP_FIND(&of.locals->frames, key);
	return frame ? *frame : NULL;
}
