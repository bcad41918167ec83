#include "daemon/waits/sessions.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/text.h"

#define PAUSE_US (100 * MILLISECOND_US)
enum {
	MOST_RUNNING = 3 // To list more would be to list whatever is busy.
};

bool session_parse(const char *title, struct db_session *out)
{
	if (!text_starts_with(title, "postgres: "))
		return false;
	AUTO(free) char *copy = xstrdup(title);
	char *rest = text_trim(copy);
	const char *database = "", *word;
	// The client is "[local]" or "ADDRESS(PORT)".
	while ((word = strsep(&rest, " ")) && !text_equal(word, "[local]") &&
	       !(strchr(word, '(') && word[strlen(word) - 1] == ')'))
		database = word;
	if (!rest)
		return false;
	const char *last = strrchr(rest, ' ');
	out->database = hash_text(0, database);
	// An aborted transaction has given up its locks.
	out->activity = text_equal(rest, "idle in transaction") ? SESSION_IN_TRANSACTION
			: text_starts_with(rest, "idle")        ? SESSION_IDLE
			: text_equal(last, " waiting")          ? SESSION_WAITING
								: SESSION_RUNNING;
	return true;
}

static bool read_session(pid_t pid, struct db_session *out)
{
	AUTO(free) char *title = proc_read_command(pid);
	AUTO(free)
	char *counts =
		title && session_parse(title, out) ? proc_read_all(pid, "schedstat", NULL) : NULL;
	struct proc_schedstat parsed = { 0 };
	if (counts)
		proc_parse_schedstat(counts, &parsed);
	out->pid = pid;
	out->switches = parsed.switches;
	return counts;
}

// Healthy sessions pass through the same states, so only those that stay in one count.
static void list_sessions(struct lookup_cache *cache, pid_t server)
{
	cache->sessions.count = 0;
	cache->sessions_of = server;
	struct db_session session;
	const struct family *family = family_list(cache, server);
	FOR_EACH(relation, family)
		if (relation->parent_pid == server && read_session(relation->pid, &session) &&
		    (session.activity == SESSION_IN_TRANSACTION ||
		     session.activity == SESSION_RUNNING))
			PUSH(&cache->sessions, session);
	if (cache->sessions.count)
		usleep(PAUSE_US);
	size_t kept = 0;
	FOR_EACH(before, &cache->sessions)
		if (read_session(before->pid, &session) && session.activity == before->activity &&
		    (session.activity == SESSION_RUNNING || session.switches == before->switches))
			cache->sessions.items[kept++] = session;
	cache->sessions.count = kept;
}

void sessions_answer(struct lookup_cache *cache, const struct question *question,
		     struct answer *out)
{
	struct db_session waiter;
	struct proc_stat stat;
	if (!read_session(question->pid, &waiter) || waiter.activity != SESSION_WAITING ||
	    !proc_read_stat(question->pid, question->pid, &stat))
		return;
	if (cache->sessions_of != stat.parent_pid)
		list_sessions(cache, stat.parent_pid);
	struct pids idle = { 0 }, running = { 0 };
	FOR_EACH(session, &cache->sessions)
		if (session->database == waiter.database)
			pids_add(session->activity == SESSION_RUNNING ? &running : &idle,
				 session->pid);
	unsigned flags = END_LOOSE | (idle.count && running.count ? END_RIVALS : 0);
	if (idle.count)
		answer_add_holders(out, (struct end){ END_SESSION, flags, "idle in a transaction" },
				   &idle);
	else if (running.count && running.count <= MOST_RUNNING)
		answer_add_holders(out, (struct end){ END_SESSION, flags, "running a statement" },
				   &running);
}
