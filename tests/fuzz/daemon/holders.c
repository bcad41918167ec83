// The kernel's tables of file locks and sockets, and the titles of database sessions.
#include "daemon/waits/file_locks.h"
#include "daemon/waits/sessions.h"
#include "daemon/waits/socket_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = fuzz_text(data, size);
	struct file_lock lock, previous = { 0 };
	struct inet_socket socket = { 0 };
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		inet_socket_parse(line, &socket);
		session_parse(line, &(struct db_session){ 0 });
		if (!file_lock_parse(line, &lock))
			continue;
		file_locks_conflict(&lock, &previous);
		previous = lock;
	}
	if (size)
		inet_socket_add_info(&socket, data, size);
	return 0;
}
