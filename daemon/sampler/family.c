#include "daemon/sampler/family.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/map.h"
#include "daemon/select/census.h"
#include <errno.h>
#include <signal.h>
#include <sys/param.h>

struct member {
	pid_t pid, parent_pid;
	bool is_orphan;
	int64_t born_us;
	int64_t since_us; // When it joined, or the first of its ancestors that it was born under.
	// How much of its clock and of its children's counter is recorded, or is from before.
	int64_t own_us, children_us;
	int64_t before_us; // What it had used when it joined, until its parent owes that.
	int64_t owed_us; // What new children had used when they joined, which is for it to record.
};

static struct map members; // By pid.
static struct map parents; // How many members have each, by pid. Most members have no children.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t children_us(const struct proc_stat *stat)
{
	return (int64_t)(stat->children_user_ticks + stat->children_system_ticks) *
	       (SECOND_US / sysconf(_SC_CLK_TCK));
}

static void set_parent(struct member *member, pid_t parent_pid)
{
	size_t *children = MAP_FIND(&parents, member->parent_pid);
	if (children && !--*children)
		map_remove(&parents, children);
	member->parent_pid = parent_pid;
	if (parent_pid)
		++*MAP_GET(&parents, parent_pid, size_t);
}

static void adopt_children(struct member *parent);

// A child that was born while its parent was watched counts from its birth.
static void adopt(struct member *parent, struct member *child)
{
	if (child->born_us <= parent->since_us || child->since_us <= parent->since_us)
		return;
	parent->owed_us += child->before_us;
	child->before_us = 0;
	child->since_us = parent->since_us;
	adopt_children(child);
}

// Processes are shared out among threads, so a child can join before its parent does.
static void adopt_children(struct member *parent)
{
	if (!MAP_FIND(&parents, parent->pid))
		return;
	MAP_EACH(struct member, child, &members)
		if (child->parent_pid == parent->pid)
			adopt(parent, child);
}

void family_join(pid_t pid, const struct proc_stat *stat, int64_t own_us)
{
	int64_t now_us = clock_us(CLOCK_MONOTONIC);
	int64_t born_us = now_us - census_age_us(stat->start_ticks);
	// A command of our own counts from its start, however late we come to look at it.
	bool is_ours = stat->parent_pid == getpid();
	LOCK_SCOPE(&lock);
	struct member *member = MAP_GET(&members, pid, struct member);
	set_parent(member, stat->parent_pid);
	*member = (struct member){
		.pid = pid,
		.parent_pid = stat->parent_pid,
		.born_us = born_us,
		.since_us = is_ours ? 0 : now_us,
		.own_us = own_us,
		.children_us = is_ours ? 0 : children_us(stat),
		.before_us = own_us + children_us(stat),
	};
	adopt_children(member);
	struct member *parent = MAP_FIND(&members, stat->parent_pid);
	if (parent)
		adopt(parent, member);
}

static void pass_to_parent(struct member *member);

// A parent can reap a child before the sampler has noticed that the child is gone.
static void collect_reaped(const struct member *parent)
{
	if (!MAP_FIND(&parents, parent->pid))
		return;
	MAP_EACH(struct member, child, &members)
		if (child->parent_pid == parent->pid && kill(child->pid, 0) && errno == ESRCH)
			pass_to_parent(child);
}

static void pass_to_parent(struct member *member)
{
	struct member *parent = MAP_FIND(&members, member->parent_pid);
	set_parent(member, 0); // It is passed on only once.
	collect_reaped(member);
	if (parent)
		parent->children_us += member->own_us + member->children_us - member->owed_us;
}

void family_leave(pid_t pid)
{
	LOCK_SCOPE(&lock);
	struct member *member = MAP_FIND(&members, pid);
	if (!member)
		return;
	pass_to_parent(member);
	if (MAP_FIND(&parents, pid))
		MAP_EACH(struct member, child, &members)
			child->is_orphan |= child->parent_pid == pid;
	map_remove(&members, member);
	if (members.count)
		return;
	map_clear(&members);
	map_clear(&parents);
}

bool family_has(pid_t pid)
{
	LOCK_SCOPE(&lock);
	return MAP_FIND(&members, pid);
}

size_t family_count_children(pid_t pid)
{
	LOCK_SCOPE(&lock);
	const size_t *children = MAP_FIND(&parents, pid);
	return children ? *children : 0;
}

bool family_record(pid_t pid, int64_t own_us)
{
	LOCK_SCOPE(&lock);
	struct member *member = MAP_FIND(&members, pid);
	if (member)
		member->own_us = MAX(member->own_us, own_us);
	return member && (member->is_orphan || member->owed_us);
}

int64_t family_claim(pid_t pid, const struct proc_stat *stat)
{
	LOCK_SCOPE(&lock);
	struct member *member = MAP_FIND(&members, pid);
	if (!member)
		return 0;
	if (member->is_orphan)
		set_parent(member, stat->parent_pid);
	member->is_orphan = false;
	if (children_us(stat) > member->children_us)
		collect_reaped(member);
	int64_t missing_us = MAX(children_us(stat) - member->children_us, 0);
	member->children_us += missing_us;
	missing_us += member->owed_us;
	member->owed_us = 0;
	return missing_us;
}
