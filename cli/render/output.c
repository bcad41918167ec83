// Root may be writing in a folder of another user, who can put anything there at any time. So the
// folder is opened once, and of what is in it nothing is followed, and little is trusted.
#include "cli/render/output.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/text.h"
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

enum content {
	NO_DATABASE,
	DATABASE, // Such as an export.
	RECORDING,
};

// This goes by the file itself, so it holds for any link, and when the options were too wrong to
// say which database is meant. pmpd always writes with a log, as the header then says.
static enum content look_inside(const char *path)
{
	enum {
		WRITE_VERSION = 18,
		WITH_LOG = 2
	};
	char header[WRITE_VERSION + 2] = "";
	struct stat st;
	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return NO_DATABASE;
	AUTO(free) char *log = xasprintf("%s-wal", path);
	if (!access(log, F_OK))
		return RECORDING;
	AUTO(close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (read(fd, header, sizeof header - 1) < 0 || !text_equal(header, "SQLite format 3"))
		return NO_DATABASE;
	return header[WRITE_VERSION] == WITH_LOG ? RECORDING : DATABASE;
}

bool output_is_core(const char *path)
{
	static const char *const packed[] = { "\x28\xb5\x2f\xfd", "\xfd\x37\x7a\x58",
					      "\x04\x22\x4d\x18" };
	struct stat st;
	if (stat(path, &st) || !S_ISREG(st.st_mode))
		return false;
	AUTO(close) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	Elf32_Ehdr header = { 0 };
	if (read(fd, &header, sizeof header) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(packed); i++)
		if (!memcmp(&header, packed[i], strlen(packed[i])))
			return true;
	return !memcmp(&header, ELFMAG, SELFMAG) && header.e_type == ET_CORE;
}

static struct error *check_path(const char *path, enum content replaceable)
{
	static const char *const companions[] = { "-wal", "-shm", "-journal", "-lock" };
	AUTO(free) char *real = realpath(path, NULL);
	const char *name = real ? real : path, *suffix = strrchr(name, '-');
	bool is_taken = look_inside(name) > replaceable;
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++)
		if (text_equal(suffix, companions[i])) {
			AUTO(free) char *database = xstrndup(name, suffix - name);
			is_taken |= look_inside(database) != NO_DATABASE;
		}
	if (!is_taken && !output_is_core(name))
		return NULL;
	const char *what = is_taken ? "a database or belongs to one" : "a core file";
	return error_remedy(error_new("%s is %s, and was left untouched", path, what),
			    "Give another path.");
}

// A source's group may read the copy only if that is the copy's group too.
static mode_t choose_mode(const struct stat *old, const struct stat *source, gid_t group)
{
	mode_t mask = umask(0), mode = 0666 & ~mask;
	umask(mask);
	if (S_ISREG(old->st_mode))
		mode = old->st_mode & (old->st_uid == geteuid() ? 0777 : mode);
	if (source && !(source->st_mode & S_IROTH))
		mode &= source->st_gid == group ? (source->st_mode & S_IRWXG) | S_IRWXU : S_IRWXU;
	return mode;
}

static int create(struct output *output, const struct stat *source)
{
	const char *path = output->path, *name = basename(path);
	if (output_is_stdout(path))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (text_equal(path, "/dev/stderr") || text_starts_with(path, "/dev/fd/") ||
	    text_starts_with(path, "/proc/self/fd/"))
		return open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	AUTO(free) char *folder = name > path ? xstrndup(path, name - path) : xstrdup(".");
	if ((output->folder = file_open_folder(folder)) < 0)
		return -1;

	struct stat old = { 0 }, new;
	AUTO(close)
	int found = openat(output->folder, *name ? name : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
	fstat(found, &old);
	// Another user's pipe may never be read, so it is replaced, as any symlink is.
	bool is_planted = S_ISFIFO(old.st_mode) && geteuid() == 0 && old.st_uid != 0;
	if (found >= 0 && !S_ISREG(old.st_mode) && !S_ISLNK(old.st_mode) && !is_planted) {
		AUTO(free) char *same = xasprintf("/proc/self/fd/%d", found);
		return open(same, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	}

	uint32_t unique;
	if (getrandom(&unique, sizeof unique, 0) < 0)
		return -1;
	AUTO(free) char *temporary = xasprintf("%s.%08x", name, unique);
	int fd = openat(output->folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && fstat(fd, &new) == 0)
		fchmod(fd, choose_mode(&old, source, new.st_gid));
	output->temporary = fd >= 0 ? TAKE(temporary) : NULL;
	return fd;
}

bool output_is_stdout(const char *path)
{
	return !path || text_equal(path, "-") || text_equal(path, "/dev/stdout");
}

struct error *output_open_copy(const char *path, const char *source, bool is_database,
			       struct output **out)
{
	path = output_is_stdout(path) ? "/dev/stdout" : path;
	struct stat from, to;
	bool has_source = source && stat(source, &from) == 0;
	bool is_source = has_source && stat(path, &to) == 0 && to.st_dev == from.st_dev &&
			 to.st_ino == from.st_ino;
	struct error *err = check_path(path, is_database && !is_source ? DATABASE : NO_DATABASE);
	if (err)
		return err;
	AUTO(output_close) struct output *output = NEW(struct output);
	*output = (struct output){ .path = xstrdup(path), .folder = -1 };
	int fd = create(output, has_source ? &from : NULL);
	if (fd < 0 || !(output->file = fdopen(fd, "w")))
		return errno == ELOOP ? file_error(errno, path)
				      : error_errno(errno, "cannot write %s", path);
	*out = TAKE(output);
	return NULL;
}

struct error *output_open(const char *path, struct output **out)
{
	return output_open_copy(path, NULL, false, out);
}

void output_take_stdout(struct output *output)
{
	fflush(stdout);
	dup2(fileno(output->file), STDOUT_FILENO);
	fclose(output->file);
	output->file = stdout;
}

struct error *output_write_database(struct output *output, sqlite3 *db)
{
	sqlite3_int64 size;
	struct error *err = sql_exec(db, "VACUUM");
	unsigned char *bytes = err ? NULL : sqlite3_serialize(db, "main", &size, 0);
	if (!bytes)
		return err ? err : error_new("the database is too large to copy in memory");
	fwrite(bytes, 1, size, output->file);
	sqlite3_free(bytes);
	return NULL;
}

struct error *output_commit(struct output *output)
{
	bool failed = fflush(output->file) || ferror(output->file);
	clearerr(output->file);
	if (failed || (output->temporary && (fsync(fileno(output->file)) ||
					     renameat(output->folder, output->temporary,
						      output->folder, basename(output->path)))))
		return error_errno(errno, "cannot write %s", output->path);
	free(TAKE(output->temporary));
	return NULL;
}

void output_close(struct output *output)
{
	if (!output)
		return;
	if (output->file && output->file != stdout)
		fclose(output->file);
	if (output->temporary)
		unlinkat(output->folder, output->temporary, 0);
	close_auto(&output->folder);
	free(output->temporary);
	free(output->path);
	free(output);
}
