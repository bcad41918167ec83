#include "daemon/select/roster.h"
#include "common/clock.h"
#include "common/map.h"
#include "daemon/target/identity.h"
#include <sys/param.h>

#define LONGEST_PAUSE_US (10 * SECOND_US)
#define PAUSE_US_PER_PROCESS (50 * MILLISECOND_US) // Keeps the cost level on a crowded host.
#define RETRY_US (2 * SECOND_US)
#define LONGEST_RETRY_US (5 * MINUTE_US)
#define KERNEL_PAUSE_US (5 * SECOND_US)
#define NEVER INT64_MAX
#define FIXED_KINDS (1 << SELECT_PID | 1 << SELECT_PIDFILE)

// A process costs far more to open and to store than to sample. So when children come thick and
// fast, each has to show that it lasts. The time of the rest is recorded with their parent.
static const struct {
	int64_t age_us, every_us; // Of this age or more, one is taken this often.
} levels[] = { { 0, 5 * SECOND_US }, { 250 * MILLISECOND_US, SECOND_US }, { 2 * SECOND_US } };
#define TAKEN_AT_ONCE 16

struct member {
	pid_t pid, parent_pid;
	uint64_t inode, start_ticks;
	uint64_t kernel_wait; // At the last look.
	uint64_t round; // The latest that listed it.
	int64_t look_us, report_us; // When each is next due.
	const struct choice *choice; // NULL while it is not selected.
	bool passes_on; // Its children are selected too.
	bool is_on_trial; // It is selected as a new child, and may yet be too young.
	int64_t retry_us;
	bool eligible, is_new, blocked, reported;
};

struct roster {
	struct choices choices;
	const struct choice *host; // Among them, for what no other selects. Or NULL.
	unsigned kinds;
	bool own_children, has_family;
	pid_t own_pid;
	VEC(const struct selector *) matched;
	struct matches matches; // Not taken yet.
	struct map members; // By pid.
	VEC(pid_t) changed; // In this round.
	uint64_t round;
	int64_t now_us, put_off_us; // The latter is when a child was last too young.
	int64_t spent_us[ARRAY_SIZE(
		levels)]; // Ahead of that by the children that were lately taken.
	bool full, settled; // The latter once a full round has ended.
};

static const struct choice own_choice = { .children = true };

struct roster *roster_new(const struct choices *choices, bool own_children)
{
	struct roster *roster = NEW(struct roster);
	FOR_EACH(choice, choices) {
		struct choice copy = { .rate_hz = choice->rate_hz, .children = choice->children };
		copy.name = choice->name ? xstrdup(choice->name) : NULL;
		selectors_copy(&copy.selectors, &choice->selectors, ~0U);
		PUSH(&roster->choices, copy);
	}
	selectors_copy(&roster->choices.excluded, &choices->excluded, ~0U);
	FOR_EACH(choice, &roster->choices)
		if (selectors_kinds(&choice->selectors) & 1 << SELECT_ALL)
			roster->host = choice;
	roster->kinds = choices_kinds(choices) | selectors_kinds(&choices->excluded);
	roster->own_children = roster->has_family = own_children;
	roster->own_pid = getpid();
	return roster;
}

void roster_free(struct roster *roster)
{
	map_clear(&roster->members);
	choices_clear(&roster->choices);
	free(roster->matched.items);
	free(roster->matches.items);
	free(roster->changed.items);
	free(roster);
}

static struct member *find(const struct roster *roster, pid_t pid)
{
	return MAP_FIND(&roster->members, pid);
}

void roster_begin(struct roster *roster, bool full)
{
	roster->round++;
	roster->full = full;
	roster->now_us = clock_us(CLOCK_MONOTONIC);
	if (!full || !(roster->kinds & 1 << SELECT_PIDFILE))
		return;
	FOR_EACH(choice, &roster->choices) {
		FOR_EACH(selector, &choice->selectors) {
			pid_t before = selector->pid;
			// A pidfile that cannot be read selects nothing.
			error_free(selectors_refresh(&(struct selectors){ selector, 1 }));
			struct member *member = find(roster, selector->pid);
			if (member && (!member->choice || selector->pid != before))
				member->look_us = 0;
		}
	}
}

bool roster_visit(struct roster *roster, const struct census_entry *entry)
{
	struct member *member = find(roster, entry->pid);
	if (!member) {
		member = MAP_ADD(&roster->members, entry->pid, struct member);
		*member = (struct member){ .pid = entry->pid, .is_new = roster->settled };
	}
	if (member->inode != entry->inode)
		member->look_us = 0;
	member->inode = entry->inode;
	member->round = roster->round;
	return member->look_us <= roster->now_us && !member->blocked;
}

static bool has_matched(const struct roster *roster, const struct selector *selector)
{
	FOR_EACH(matched, &roster->matched)
		if (*matched == selector)
			return true;
	return false;
}

// The first choice to select a process keeps it, except that the host gives way to any other.
static void choose(const struct roster *roster, struct member *member, const struct choice *choice)
{
	if (member->choice && (member->choice != roster->host || choice == roster->host))
		return;
	member->choice = choice;
	member->report_us = 0;
	member->is_on_trial = choice == roster->host && member->is_new;
}

static void match(struct roster *roster, struct member *member, const struct choice *choice,
		  const struct candidate *candidate)
{
	FOR_EACH(selector, &choice->selectors) {
		// An id means the process that had it at the start, not one that gets it later.
		if ((selector->kind == SELECT_PID && member->is_new) ||
		    !choice_selects(selector, member->pid, candidate))
			continue;
		if (selector->kind == SELECT_PIDFILE && selector->pattern)
			identity_note_pidfile(selector->pattern, member->pid,
					      candidate->stat.start_ticks);
		if (!has_matched(roster, selector))
			PUSH(&roster->matched, selector);
		if (choice->name)
			PUSH(&roster->matches, { choice - roster->choices.items, member->pid,
						 candidate->stat.start_ticks });
		choose(roster, member, choice);
		member->passes_on |= choice->children && choice != roster->host;
	}
}

// Most such waits are over in milliseconds, so one is taken when a second look finds it again.
static void update_kernel_thread(struct roster *roster, struct member *member,
				 const struct candidate *candidate)
{
	uint64_t wait = candidate->kernel_wait;
	if (wait && (wait == member->kernel_wait || !roster->settled) &&
	    !choices_exclude(&roster->choices, member->pid, candidate))
		choose(roster, member, roster->host);
	else
		member->choice = NULL;
	member->is_on_trial = false;
	member->kernel_wait = wait;
	member->look_us = roster->now_us + (wait ? SECOND_US : KERNEL_PAUSE_US);
	PUSH(&roster->changed, member->pid);
}

void roster_update(struct roster *roster, pid_t pid, const struct candidate *candidate)
{
	struct member *member = find(roster, pid);
	if (member)
		member->blocked = false;
	if (!member || !candidate)
		return;
	if (member->start_ticks && member->start_ticks != candidate->stat.start_ticks)
		*member = (struct member){ pid, .inode = member->inode, .round = member->round,
					   .is_new = true };
	member->start_ticks = candidate->stat.start_ticks;
	member->parent_pid = candidate->stat.parent_pid;
	if (candidate->stat.is_kernel && roster->host) {
		update_kernel_thread(roster, member, candidate);
		return;
	}
	bool is_own = member->parent_pid == roster->own_pid;
	member->eligible = !candidate->stat.is_kernel && pid != roster->own_pid && !is_own;
	if (is_own && roster->own_children && member->is_new && !member->choice) {
		member->choice = &own_choice;
		member->passes_on = true;
	}
	bool is_excluded = member->eligible && choices_exclude(&roster->choices, pid, candidate);
	if (is_excluded) {
		member->choice = NULL;
		member->eligible = member->passes_on = false;
	}
	if (member->eligible)
		FOR_EACH(choice, &roster->choices)
			match(roster, member, choice, candidate);
	PUSH(&roster->changed, pid);

	int64_t longest_us =
		MAX(LONGEST_PAUSE_US, (int64_t)roster->members.count * PAUSE_US_PER_PROCESS);
	int64_t pause_us = MIN(census_age_us(member->start_ticks) / 2, longest_us);
	// The child of one target may yet become another.
	bool may_change = member->eligible && (!member->choice || roster->choices.count > 1) &&
			  roster->kinds & ~FIXED_KINDS;
	may_change |= (member->eligible || is_excluded) && roster->choices.excluded.count;
	// Its parent may have exited before anyone saw it, and left it to pmpd.
	may_change |= roster->own_children && member->is_new && !find(roster, member->parent_pid);
	member->look_us = may_change ? roster->now_us + pause_us : NEVER;
	if (member->is_on_trial && member->report_us > roster->now_us)
		member->look_us = MIN(member->look_us, member->report_us);
}

// Takes one from a level's allowance, if there is any left.
static bool is_allowed(struct roster *roster, size_t level)
{
	int64_t every_us = levels[level].every_us;
	int64_t spent_us = MAX(roster->spent_us[level], roster->now_us) + every_us;
	if (spent_us > roster->now_us + TAKEN_AT_ONCE * every_us)
		return false;
	roster->spent_us[level] = spent_us;
	return true;
}

// Puts off a child that is too young. Its parent has to be taken first, to answer for its youth.
static bool is_old_enough(struct roster *roster, struct member *member)
{
	const struct member *parent = find(roster, member->parent_pid);
	int64_t age_us = census_age_us(member->start_ticks);
	size_t level = 0;
	while (level + 1 < ARRAY_SIZE(levels) && age_us >= levels[level + 1].age_us)
		level++;
	// Nobody is waiting to hear of a host's every `ls`.
	bool is_too_soon =
		(parent && parent->is_on_trial) || (member->choice == roster->host && !level);
	if (level + 1 == ARRAY_SIZE(levels) || (!is_too_soon && is_allowed(roster, level)))
		return true;
	if (member->choice != roster->host)
		roster->put_off_us = roster->now_us;
	member->report_us = roster->now_us + levels[level + 1].age_us - age_us;
	member->look_us = MIN(member->look_us, member->report_us);
	return false;
}

static bool inherit(struct roster *roster, struct member *member)
{
	if (member->passes_on || !member->eligible)
		return false;
	const struct member *parent = find(roster, member->parent_pid);
	if (!parent || !parent->passes_on || parent->start_ticks > member->start_ticks)
		return false;
	bool is_on_trial = member->is_on_trial || (!member->choice && member->is_new);
	choose(roster, member, parent->choice);
	member->is_on_trial = is_on_trial;
	member->passes_on = roster->has_family = true;
	return true;
}

static struct found as_found(const struct roster *roster, const struct member *member)
{
	bool is_incidental = member->choice == roster->host;
	return (struct found){ member->pid, member->choice->rate_hz, member->reported,
			       is_incidental ? member->choice->children : member->passes_on,
			       is_incidental };
}

static void report(struct roster *roster, struct member *member, struct found_list *out)
{
	if (!member->choice || member->report_us > roster->now_us ||
	    (member->is_on_trial && !is_old_enough(roster, member)))
		return;
	member->is_on_trial = false;
	PUSH(out, as_found(roster, member));
	member->report_us = NEVER;
	member->reported = true;
}

void roster_end(struct roster *roster, struct found_list *out)
{
	FOR_EACH(pid, &roster->changed) {
		struct member *member = find(roster, *pid);
		inherit(roster, member);
		report(roster, member, out);
	}
	roster->changed.count = 0;
	if (!roster->full)
		return;
	// A child can have a lower id than its parent, so one pass may not be enough.
	for (bool grew = roster->own_children || choices_have_children(&roster->choices); grew;) {
		grew = false;
		MAP_EACH(struct member, member, &roster->members)
			grew |= inherit(roster, member);
	}
	MAP_EACH(struct member, member, &roster->members) {
		if (member->round == roster->round)
			report(roster, member, out);
		else
			map_remove(&roster->members, member);
	}
	roster->settled = true;
}

bool roster_is_swamped(const struct roster *roster)
{
	return roster->now_us - roster->put_off_us < levels->every_us;
}

void roster_block(struct roster *roster, pid_t pid)
{
	struct member *member = find(roster, pid);
	if (member)
		member->blocked = true;
}

void roster_retry(struct roster *roster, pid_t pid)
{
	struct member *member = find(roster, pid);
	if (!member)
		return;
	// An ordinary user is refused most of a host, again and again.
	bool backs_off = member->retry_us && member->choice == roster->host;
	member->retry_us = backs_off ? MIN(2 * member->retry_us, LONGEST_RETRY_US) : RETRY_US;
	member->report_us = roster->now_us + member->retry_us;
}

void roster_list(const struct roster *roster, struct found_list *out)
{
	MAP_EACH(const struct member, member, &roster->members)
		if (member->choice)
			PUSH(out, as_found(roster, member));
}

void roster_take_matches(struct roster *roster, struct matches *out)
{
	FOR_EACH(match, &roster->matches)
		PUSH(out, *match);
	roster->matches.count = 0;
}

bool roster_has_family(const struct roster *roster)
{
	return roster->has_family;
}

bool roster_has_matched(const struct roster *roster, size_t choice, size_t selector)
{
	return has_matched(roster, &roster->choices.items[choice].selectors.items[selector]);
}
