#include "cli/query/locals.h"
#include "cli/query/variables.h"
#include "common/hash.h"
#include "common/map.h"
#include <fcntl.h>
#include <stdio.h>

struct locals {
	struct map frames; // Arrays, by the hash of a frame's place.
};

static uint64_t key_of(int64_t tid, uint64_t depth, uint64_t address, const char *inlined_at)
{
	return hash_text(hash_word(hash_word(tid, depth), address), inlined_at);
}

static uint64_t take_number(json_object *object, const char *key)
{
	uint64_t number = json_object_get_uint64(json_object_object_get(object, key));
	json_object_object_del(object, key);
	return number;
}

static void add_line(struct locals *locals, const char *line)
{
	json_object *variable = json_tokener_parse(line);
	if (!json_object_is_type(variable, json_type_object)) {
		json_object_put(variable);
		return;
	}
	uint64_t key =
		key_of((int64_t)take_number(variable, "tid"), take_number(variable, "depth"),
		       take_number(variable, "address"),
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

json_object *locals_find(const struct locals *locals, pid_t tid, const struct stack *stack,
			 size_t index)
{
	if (!locals)
		return NULL;
	AUTO(free) char *inlined_at = variables_inlined_at(stack, index);
	uint64_t key = key_of(tid, stack_depth_of(stack, index), stack->frames[index]->address,
			      inlined_at);
	json_object *const *frame = MAP_FIND(&locals->frames, key);
	return frame ? *frame : NULL;
}
