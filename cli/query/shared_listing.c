#include "cli/query/shared_listing.h"
#include "cli/query/slack.h"
#include "common/text.h"
#include <fnmatch.h>
#include <sys/stat.h>

static bool is_source(const struct listing *listing, const char *real_path)
{
	static const char names[] =
		"*.@([chCsS]|cc|hh|[chit]pp|[ch]xx|tcc|inl|rs|go|zig|d|f90|java|"
		"kt|scala|clj|groovy|py?(x)|rb|erb|rake|ru|php|p[lm]|lua|jl|"
		"?([mc])[jt]s?(x)|?(ba)sh)";
	return !fnmatch(names, real_path, FNM_EXTMATCH) ||
	       text_starts_with(listing_line(listing, 1) ?: "", "#!");
}

static bool is_inside(const char *real_path, const char *const *folders, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		AUTO(free) char *folder = realpath(folders[i], NULL);
		if (folder && text_starts_with(real_path, folder) &&
		    (!folder[1] || real_path[strlen(folder)] == '/'))
			return true;
	}
	return false;
}

static bool has_file(const struct stack *stack, const char *path)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->file == path)
			return true;
	return false;
}

// After a deploy, a process goes on running the old lines until it is restarted. The time of the
// inode's change counts, since tar and rsync set the other one back.
static bool was_run_here(const char *path, const char *real_path, const struct profile *profile)
{
	struct stat file;
	if (stat(real_path, &file))
		return false;
	int64_t changed_us = file.st_ctime * SECOND_US - SAME_MOMENT_US;
	FOR_EACH(sample, &profile->samples) {
		const struct process *process = sample->thread->process;
		bool may_read =
			file.st_mode & S_IROTH || !process->uid || process->uid == file.st_uid;
		bool vouches = process->started_here_us > MAX(changed_us, 0) && may_read;
		if (!vouches && has_file(sample->stack, path))
			return false;
	}
	return true;
}

struct listing *listing_find_to_share(const char *recorded_path, const char *const *folders,
				      size_t count, const struct profile *profile)
{
	AUTO(listing_free) struct listing *listing = listing_find(recorded_path, folders, count);
	AUTO(free) char *real_path = listing ? realpath(listing->path, NULL) : NULL;
	if (!real_path || !is_source(listing, real_path))
		return NULL;
	bool is_vouched_for = is_inside(real_path, folders, count) ||
			      (*recorded_path == '/' && text_equal(listing->path, recorded_path) &&
			       was_run_here(recorded_path, real_path, profile));
	return is_vouched_for ? TAKE(listing) : NULL;
}
