#include "cli/fleet/texts.h"
#include "common/hash.h"

static int64_t add(struct outbox *outbox, int64_t key, int64_t version, const char *text)
{
	key = key ? key : (int64_t)hash_text(0, text);
	if (!MAP_FIND(&outbox->added, key)) {
		MAP_ADD(&outbox->added, key, bool);
		fields_add(&outbox->rows, "iis\n", key, version, text);
	}
	return key;
}

int64_t outbox_add_state(struct outbox *outbox, const struct state *state)
{
	AUTO(buffer_clear) struct buffer text = { 0 };
	fields_add(&text, "sssss", state->kind, state->syscall, state->wchan, state->object,
		   state->queued);
	if (state->peer.address)
		fields_add(&text, "ssd", state->peer.address, state->peer.name, state->peer.asked);
	return add(outbox, 0, 0, text.text);
}

static int64_t add_frame(struct outbox *outbox, const struct frame *frame)
{
	uintptr_t address = (uintptr_t)frame;
	int64_t *known = MAP_GET(&outbox->frames, address, int64_t);
	if (*known)
		return *known;
	const struct module *module = frame->module;
	const struct function *function = frame->function;
	AUTO(buffer_clear) struct buffer text = { 0 };
	fields_add(&text, "sssdssisidd", module->path, module->build_id, module->note,
		   module->is_elf, function->symbol, function->file, function->start, frame->file,
		   frame->address, frame->line, frame->inlined);
	return *known = add(outbox, 0, 0, text.text);
}

int64_t outbox_add_stack(struct outbox *outbox, const struct stack *stack, int64_t key)
{
	AUTO(buffer_clear) struct buffer text = { 0 };
	int64_t quality = 0;
	fields_add(&text, "d", stack->cut);
	for (size_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = stack->frames[i];
		if (frame->function->kind != FUNCTION_LOST)
			fields_add(&text, "i", frame->module ? add_frame(outbox, frame) : 0);
		quality += (frame->function->kind == FUNCTION_NAMED) + (frame->line > 0);
	}
	return add(outbox, key, quality, text.text);
}

void outbox_clear_auto(struct outbox *outbox)
{
	buffer_clear_auto(&outbox->rows);
	map_clear(&outbox->added);
	map_clear(&outbox->frames);
}

bool inbox_want(struct inbox *inbox, int64_t key)
{
	if (MAP_FIND(&inbox->texts, key))
		return false;
	MAP_ADD(&inbox->texts, key, char *);
	PUSH(&inbox->wanted, key);
	return true;
}

void inbox_want_stack(struct inbox *inbox, int64_t key)
{
	if (inbox_want(inbox, key))
		PUSH(&inbox->stacks, key);
}

static char *text_of(const struct inbox *inbox, int64_t key)
{
	char **text = MAP_FIND(&inbox->texts, key);
	return text ? *text : NULL;
}

static struct error *fetch_wanted(struct inbox *inbox, struct client *client)
{
	struct error *err = NULL;
	while (inbox->wanted.count && !err) {
		AUTO(buffer_clear) struct buffer keys = { 0 };
		struct buffer answer = { 0 };
		for (int i = 0; i < KEYS_PER_QUERY && inbox->wanted.count; i++)
			buffer_printf(&keys, ",%lld",
				      (long long)inbox->wanted.items[--inbox->wanted.count]);
		err = client_query(client, &answer,
				   "SELECT key, text FROM pmp_text FINAL WHERE key IN (0%s)",
				   keys.text);
		PUSH(&inbox->answers, answer.text);
		for (char *rest = answer.text, *row; !err && (row = fields_next_row(&rest));) {
			int64_t key = fields_next_number(&row);
			char **text = MAP_FIND(&inbox->texts, key);
			if (text)
				*text = fields_next_text(&row);
		}
	}
	return err;
}

struct error *inbox_fetch(struct inbox *inbox, struct client *client)
{
	struct error *err = fetch_wanted(inbox, client);
	FOR_EACH(stack, &inbox->stacks) {
		AUTO(free) char *copy = xstrdup(text_of(inbox, *stack));
		char *rest = copy;
		for (fields_next_number(&rest); rest && *rest;)
			inbox_want(inbox, fields_next_number(&rest));
	}
	inbox->stacks.count = 0;
	return err ? err : fetch_wanted(inbox, client);
}

typedef const void *decoder(struct inbox *inbox, char *text);

static const void *get(struct inbox *inbox, int64_t key, decoder *decode)
{
	const int64_t slot[] = { (intptr_t)decode, key };
	const void **known = MAP_FIND(&inbox->objects, slot);
	if (known)
		return *known;
	AUTO(free) char *copy = xstrdup(text_of(inbox, key));
	const void *object = decode(inbox, copy);
	return *MAP_ADD(&inbox->objects, slot, const void *) = object;
}

static const void *decode_frame(struct inbox *inbox, char *text)
{
	if (!text)
		return NULL;
	struct module module = { .path = fields_next_text(&text) };
	module.build_id = fields_next_text(&text);
	module.note = fields_next_text(&text);
	module.is_elf = fields_next_number(&text);
	struct frame frame = { .module = catalog_module(inbox->catalog, &module) };
	const char *symbol = fields_next_text(&text), *file = fields_next_text(&text);
	frame.function = catalog_function(inbox->catalog, frame.module, symbol, file,
					  fields_next_number(&text));
	frame.file = catalog_text(inbox->catalog, fields_next_text(&text));
	frame.address = fields_next_number(&text);
	frame.line = (int)fields_next_number(&text);
	frame.inlined = fields_next_number(&text);
	return catalog_frame(inbox->catalog, &frame);
}

static const void *decode_stack(struct inbox *inbox, char *text)
{
	VEC(const struct frame *) frames = { 0 };
	bool cut = fields_next_number(&text);
	while (text && *text)
		PUSH(&frames, get(inbox, fields_next_number(&text), decode_frame));
	const struct stack *stack =
		catalog_add_stack(inbox->catalog, frames.items, frames.count, cut);
	free(frames.items);
	return stack;
}

static const void *decode_state(struct inbox *inbox, char *text)
{
	struct state state = { .kind = fields_next_text(&text) };
	state.syscall = fields_next_text(&text);
	state.wchan = fields_next_text(&text);
	state.object = fields_next_text(&text);
	state.queued = fields_next_text(&text);
	state.peer.address = fields_next_text(&text);
	state.peer.name = fields_next_text(&text);
	state.peer.asked = fields_next_number(&text);
	return catalog_state(inbox->catalog, &state);
}

const struct stack *inbox_stack(struct inbox *inbox, int64_t key)
{
	return get(inbox, key, decode_stack);
}

const struct state *inbox_state(struct inbox *inbox, int64_t key)
{
	return get(inbox, key, decode_state);
}

void inbox_clear_auto(struct inbox *inbox)
{
	FOR_EACH(answer, &inbox->answers)
		free(*answer);
	free(inbox->answers.items);
	free(inbox->wanted.items);
	free(inbox->stacks.items);
	map_clear(&inbox->texts);
	map_clear(&inbox->objects);
}
