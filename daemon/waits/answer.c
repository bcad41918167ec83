#include "daemon/waits/answer.h"
#include "common/text.h"
#include "daemon/target/procfs.h"

struct answer *answer_new(void)
{
	return answer_ref(NEW(struct answer));
}

struct answer *answer_ref(struct answer *answer)
{
	answer->references++;
	return answer;
}

void answer_unref(struct answer *answer)
{
	if (!answer || --answer->references)
		return;
	FOR_EACH(end, &answer->ends) {
		free((char *)end->name);
		free((char *)end->holder_name);
	}
	free(answer->ends.items);
	stack_unref(answer->variable);
	free(answer);
}

void pids_add(struct pids *pids, pid_t pid)
{
	FOR_EACH(known, pids)
		if (*known == pid)
			return;
	if (pids->count < MOST_HOLDERS)
		pids->items[pids->count++] = pid;
	else
		pids->partial = true;
}

void answer_add(struct answer *answer, const struct end *end)
{
	struct end copy = *end;
	copy.name = xstrdup(end->name);
	copy.holder_name = xstrdup(end->holder_name);
	if (end->pid && !end->holder_name && !(end->flags & END_HOLDER_GONE)) {
		AUTO(free) char *name = proc_read_all(end->tid ? end->tid : end->pid, "comm", NULL);
		copy.holder_name = name && *name ? xstrndup(name, strlen(name) - 1) : NULL;
	}
	PUSH(&answer->ends, copy);
}

void answer_add_holders(struct answer *answer, struct end end, const struct pids *holders)
{
	if (holders->partial)
		end.flags |= END_LOOSE;
	if (!holders->count)
		answer_add(answer, &end);
	FOR_EACH(pid, holders) {
		end.pid = *pid;
		answer_add(answer, &end);
	}
}

bool answers_agree(const struct answer *a, const struct answer *b)
{
	if (a->ends.count != b->ends.count)
		return false;
	for (size_t i = 0; i < a->ends.count; i++) {
		const struct end *one = &a->ends.items[i], *other = &b->ends.items[i];
		if (one->kind != other->kind || one->flags != other->flags ||
		    one->pid != other->pid || one->tid != other->tid ||
		    !text_equal(one->name, other->name))
			return false;
		if (!end_is_write(one) && one->progress != other->progress)
			return false;
	}
	return true;
}

const struct end *answer_find_write(const struct answer *answer)
{
	FOR_EACH(end, &answer->ends)
		if (end_is_write(end))
			return end;
	return NULL;
}
