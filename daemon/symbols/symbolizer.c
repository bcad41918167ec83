#include "daemon/symbols/symbolizer.h"
#include "common/clock.h"
#include "common/map.h"
#include "daemon/symbols/broker.h"
#include "daemon/symbols/wire.h"
#include <errno.h>
#include <sys/param.h>

#define REQUEST_LIMIT_US (20 * SECOND_US)

enum {
	ADDRESSES_PER_REQUEST = 256,
	LARGEST_SCOPE_BYTES = 4 << 20,
};

// A worker's death counts against the file it was reading. One proves nothing, because anybody may
// have killed it. Then the file's DWARF is left out, and at last the file is.
enum {
	STRIKES_WITHOUT_DWARF = 2,
	STRIKES_TO_GIVE_UP = 4,
};

struct symbolizer {
	struct broker *broker;
	struct helper worker;
	struct map strikes; // By the hash of a module.
};

// Some of the addresses of one lookup.
struct request {
	const struct module *module;
	const uint64_t *addresses;
	size_t first, end;
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options)
{
	struct symbolizer *symbolizer = NEW(struct symbolizer);
	symbolizer->broker = broker_new(options->debug_dirs, options->debuginfod);
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	helper_end(&symbolizer->worker);
	broker_free(symbolizer->broker);
	map_clear(&symbolizer->strikes);
	free(symbolizer);
}

void symbolizer_tidy(struct symbolizer *symbolizer)
{
	if (!helper_has_ended(&symbolizer->worker))
		return;
	helper_end(&symbolizer->worker);
	broker_forget(symbolizer->broker);
}

static struct message begin_question(enum message_type type, const struct module *module,
				     bool use_dwarf)
{
	struct message message = MESSAGE(type);
	message_put_number(&message, use_dwarf);
	message_put_number(&message, module->owner);
	message_put_text(&message, module->build_id);
	message_put_text(&message, module->path);
	return message;
}

// Replaces a question with its answer. Returns 0 or an errno.
static int converse(struct symbolizer *symbolizer, const struct module *module,
		    struct message *message)
{
	int socket = symbolizer->worker.socket;
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + REQUEST_LIMIT_US;
	int code = message_send(socket, message, module->fd, deadline_us);
	while (!code && !(code = message_receive(socket, message, deadline_us)) &&
	       message->type == MESSAGE_OPEN) {
		struct cursor body = cursor_over(message->bytes, message->size);
		enum file_place place = (enum file_place)message_get_number(&body);
		unsigned nth = (unsigned)message_get_number(&body);
		const char *path = cursor_text(&body);
		if (!path)
			return EPROTO;
		if (clock_us(CLOCK_MONOTONIC) > deadline_us)
			return ETIMEDOUT;
		int fd = broker_open(symbolizer->broker, module, place, nth, path);
		AUTO_MESSAGE struct message reply = MESSAGE(MESSAGE_FILE);
		message_put_number(&reply, fd == FILE_PENDING);
		code = message_send(socket, &reply, fd, deadline_us);
		broker_close(fd);
	}
	return code;
}

// Returns 0 or an errno.
static int ask_for_names(struct symbolizer *symbolizer, const struct request *request,
			 bool use_dwarf, struct symbols *symbols)
{
	AUTO_MESSAGE struct message message =
		begin_question(MESSAGE_LOOKUP, request->module, use_dwarf);
	for (size_t i = request->first; i < request->end; i++)
		message_put_number(&message, request->addresses[i]);
	int code = converse(symbolizer, request->module, &message);
	if (code)
		return code;
	struct cursor body = cursor_over(message.bytes, message.size);
	return message_get_symbols(body, request->first, request->end - request->first, symbols)
		       ? 0
		       : EPROTO;
}

static struct error *start_worker(struct symbolizer *symbolizer)
{
	symbolizer_tidy(symbolizer);
	return symbolizer->worker.pid ? NULL : helper_start(&symbolizer->worker, NULL);
}

// Ends the worker after a question has failed. It is no strike if it had just left, being idle.
static int count_strikes(struct symbolizer *symbolizer, int code)
{
	return helper_end(&symbolizer->worker) ? 0 : code == ETIMEDOUT ? 2 : 1;
}

struct error *symbolizer_lookup(struct symbolizer *symbolizer, const struct module *module,
				const uint64_t *addresses, size_t count, struct symbols **out)
{
	AUTO(symbols_free) struct symbols *symbols = NEW(struct symbols);
	int *strikes = MAP_GET(&symbolizer->strikes, module->hash, int);
	size_t done = 0;
	while (done < count && module->is_elf && *strikes < STRIKES_TO_GIVE_UP) {
		struct error *err = start_worker(symbolizer);
		if (err)
			return err;
		struct request request = { module, addresses, done,
					   MIN(count, done + ADDRESSES_PER_REQUEST) };
		bool use_dwarf = *strikes < STRIKES_WITHOUT_DWARF;
		int code = ask_for_names(symbolizer, &request, use_dwarf, symbols);
		if (!code) {
			done = request.end;
			*strikes = use_dwarf ? 0 : *strikes;
		} else {
			*strikes += count_strikes(symbolizer, code);
		}
	}
	for (; done < count; done++) {
		symbols->quality = SYMBOLS_NONE;
		symbols_add(symbols, done, &(struct source_frame){ 0 }, addresses[done]);
	}
	if (*strikes >= STRIKES_TO_GIVE_UP)
		symbols_set_note(symbols, "reading it crashes or takes too long");
	else if (*strikes >= STRIKES_WITHOUT_DWARF)
		symbols_set_note(symbols,
				 "reading its debug information crashes or takes too long");
	else
		map_remove(&symbolizer->strikes, strikes);
	*out = TAKE(symbols);
	return NULL;
}

// These strikes are counted apart, so that a module whose variables cannot be read keeps its names.
void symbolizer_describe(struct symbolizer *symbolizer, struct scope *scope)
{
	uint64_t key = ~scope->module->hash;
	int *strikes = MAP_GET(&symbolizer->strikes, key, int);
	while (*strikes < STRIKES_WITHOUT_DWARF) {
		AUTO(error_free) struct error *err = start_worker(symbolizer);
		if (err)
			return;
		AUTO_MESSAGE struct message message =
			begin_question(MESSAGE_DESCRIBE, scope->module, true);
		message_put_number(&message, scope->address);
		message_put_number(&message, scope->with_members);
		int code = converse(symbolizer, scope->module, &message);
		if (!code && message.size <= LARGEST_SCOPE_BYTES) {
			scope_parse(scope, TAKE(message.bytes), message.size);
			map_remove(&symbolizer->strikes, strikes);
			return;
		}
		*strikes += count_strikes(symbolizer, code);
	}
}
