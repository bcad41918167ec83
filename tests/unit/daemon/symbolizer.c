// This program is its own worker, which lets it play one that keeps dying.
#include "daemon/symbols/symbolizer.h"
#include "common/text.h"
#include "daemon/symbols/wire.h"
#include "tests/unit/unit.h"
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

extern const char __executable_start[];

// Dies if the request waiting on its socket is about a module whose path says so.
static int fragile_worker_main(void)
{
	// The body follows a header of two words, and begins by saying whether to use DWARF.
	int offset = 2 * sizeof(uint32_t);
	char request[512] = { 0 };
	setsockopt(STDIN_FILENO, SOL_SOCKET, SO_PEEK_OFF, &offset, sizeof offset);
	recv(STDIN_FILENO, request, sizeof request, MSG_PEEK);
	bool uses_dwarf = request[0];
	if (memmem(request, sizeof request, "/bad-file", 9) ||
	    (uses_dwarf && memmem(request, sizeof request, "/bad-dwarf", 10)))
		raise(SIGKILL);
	return symbol_worker_main();
}

static struct symbols *look_up_self(struct symbolizer *symbolizer, const char *path)
{
	AUTO(module_unref)
	struct module *module = module_from_file(open("/proc/self/exe", O_RDONLY), path, getpid());
	uint64_t address = (uintptr_t)look_up_self - (uintptr_t)__executable_start;
	struct symbols *symbols = NULL;
	assert_ok(symbolizer_lookup(symbolizer, module, &address, 1, &symbols));
	return symbols;
}

static long faults_of_children(void)
{
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	return usage.ru_minflt;
}

static void fatal_dwarf_is_left_out(void **state)
{
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(&(struct symbolizer_options){ 0 });
	AUTO(symbols_free) struct symbols *symbols = look_up_self(symbolizer, "/bad-dwarf");
	assert_int_equal(symbols->quality, SYMBOLS_ALL_NAMES);
	assert_string_equal(symbols->items[0].raw_name, "look_up_self");
	assert_non_null(strstr(symbols->note, "debug information crashes"));
}

static void a_fatal_file_is_not_tried_for_ever(void **state)
{
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(&(struct symbolizer_options){ 0 });
	symbols_free(look_up_self(symbolizer, "/bad-file"));
	long before = faults_of_children();
	AUTO(symbols_free) struct symbols *symbols = look_up_self(symbolizer, "/bad-file");
	assert_int_equal(faults_of_children(), before);
	assert_int_equal(symbols->count, 1);
	assert_string_equal(symbols->items[0].raw_name, "");
	assert_non_null(strstr(symbols->note, "crashes"));
}

static void a_file_that_was_overwritten_gives_no_names(void **state)
{
	AUTO(symbolizer_free)
	struct symbolizer *symbolizer = symbolizer_new(&(struct symbolizer_options){ 0 });
	AUTO(module_unref)
	struct module *module =
		module_recalled("0123", 0, "/app", open("/proc/self/exe", O_RDONLY));
	uint64_t address = (uintptr_t)look_up_self - (uintptr_t)__executable_start;
	AUTO(symbols_free) struct symbols *symbols = NULL;
	assert_ok(symbolizer_lookup(symbolizer, module, &address, 1, &symbols));
	assert_string_equal(symbols->items[0].raw_name, "");
	assert_string_equal(symbols->note, "its file was overwritten");
}

static void an_answer_that_skips_an_address_is_refused(void **state)
{
	AUTO(symbols_free) struct symbols *sent = NEW(struct symbols);
	symbols_add(sent, 0, &(struct source_frame){ "first" }, 0);
	symbols_add(sent, 2, &(struct source_frame){ "third" }, 0);
	AUTO_MESSAGE struct message message = MESSAGE(MESSAGE_SYMBOLS);
	message_put_symbols(&message, sent);
	struct symbols received = { 0 };
	assert_false(
		message_get_symbols(cursor_over(message.bytes, message.size), 0, 3, &received));
	assert_int_equal(received.count, 0);
	free(received.items);
}

static bool can_run_self(void)
{
	pid_t child = fork();
	if (!child)
		_exit(execl("/proc/self/exe", "symbolizer", "--exit", NULL));
	int status;
	return waitpid(child, &status, 0) == child && !status;
}

int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], SYMBOL_WORKER_ARGUMENT))
		return fragile_worker_main();
	if (argc == 2)
		return 0;
	if (!can_run_self()) {
		puts("skipped: the kernel cannot run this program, as under qemu-user");
		return 77; // To meson.
	}
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fatal_dwarf_is_left_out),
		cmocka_unit_test(a_fatal_file_is_not_tried_for_ever),
		cmocka_unit_test(a_file_that_was_overwritten_gives_no_names),
		cmocka_unit_test(an_answer_that_skips_an_address_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
