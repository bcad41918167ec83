// Which session of a database holds the lock that another waits for. The lock table is the
// server's own affair, so this is a guess from the titles of PostgreSQL's processes:
//
//	postgres: [CLUSTER: ]USER DATABASE CLIENT ACTIVITY[ waiting]
#pragma once
#include "daemon/waits/question.h"

// Sets `activity` and `database`. False unless the title is that of a client's session.
bool session_parse(const char *title, struct db_session *out);

// Adds the likely holders, if the thread is a session that waits for a lock. It may take a moment.
void sessions_answer(struct lookup_cache *cache, const struct question *question,
		     struct answer *out);
