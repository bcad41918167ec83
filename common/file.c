#include "common/file.h"
#include "common/alloc.h"
#include "common/sizes.h"
#include "common/text.h"
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
	MAX_SYMLINKS = 40,
	CHUNK_BYTES = 64 * KIB,
	LONGEST_LINE = 16 * MIB,
};

// A path being resolved one name at a time, so that nothing can be swapped after it was checked.
struct walk {
	int folder;
	char *rest; // Relative to `folder`, unless it starts with a slash.
	int symlinks;
	mode_t new_folder_mode; // 0 to create none.
};

static void walk_end(struct walk *walk)
{
	int code = errno;
	close_auto(&walk->folder);
	free(walk->rest);
	errno = code;
}

static bool fail(int code)
{
	errno = code;
	return false;
}

// Takes `folder`.
static bool enter(struct walk *walk, int folder, const char *rest)
{
	if (folder < 0)
		return false;
	close_auto(&walk->folder);
	walk->folder = folder;
	rest += strspn(rest, "/");
	memmove(walk->rest, rest, strlen(rest) + 1);
	return true;
}

static bool follow(struct walk *walk, int link, const char *name, const char *rest)
{
	struct statfs fs;
	// The text of a link such as /proc/1/root does not say where it leads.
	if (*rest && fstatfs(link, &fs) == 0 && fs.f_type == PROC_SUPER_MAGIC)
		return enter(walk, openat(walk->folder, name, O_PATH | O_CLOEXEC), rest);
	char target[PATH_MAX];
	ssize_t length = readlinkat(link, "", target, sizeof target);
	if (length < 0)
		return false;
	AUTO(free) char *old = walk->rest;
	walk->rest = xasprintf("%.*s%s", (int)length, target, rest);
	return true;
}

// Passes the first name of the rest. Sets *arrived instead if that is the file itself.
static bool step(struct walk *walk, bool *arrived)
{
	if (walk->rest[0] == '/')
		return enter(walk, open("/", O_PATH | O_CLOEXEC), walk->rest);
	const char *rest = strchrnul(walk->rest, '/');
	AUTO(free) char *name = xstrndup(walk->rest, rest - walk->rest);
	if (*rest && walk->new_folder_mode && mkdirat(walk->folder, name, walk->new_folder_mode) &&
	    errno != EEXIST)
		return false;
	AUTO(close) int fd = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st))
		return *arrived = errno == ENOENT && !*rest;
	if (S_ISLNK(st.st_mode)) {
		if ((geteuid() == 0 && st.st_uid != 0) || ++walk->symlinks > MAX_SYMLINKS)
			return fail(ELOOP);
		return follow(walk, fd, name, rest);
	}
	if (*rest)
		return enter(walk, TAKE_FD(fd), rest);
	// Merely opening a device can have effects.
	return *arrived = S_ISREG(st.st_mode) || fail(S_ISDIR(st.st_mode) ? EISDIR : ENXIO);
}

static bool walk_to_file(struct walk *walk, const char *path)
{
	walk->folder = AT_FDCWD;
	walk->rest = xstrdup(path);
	for (bool arrived = false; !arrived;) {
		if (!*walk->rest)
			return fail(*path ? EISDIR : ENOENT);
		if (!step(walk, &arrived))
			return false;
	}
	return true;
}

struct file_changes file_changes = { NULL, unlink, fchown, fchmod };

int file_remove(const char *path)
{
	return file_changes.remove(path);
}

int file_set_owner(int fd, uid_t owner, gid_t group)
{
	return file_changes.set_owner(fd, owner, group);
}

int file_set_mode(int fd, mode_t mode)
{
	return file_changes.set_mode(fd, mode);
}

int file_open(const char *path, int flags, mode_t mode)
{
	if (file_changes.open && flags & (O_ACCMODE | O_CREAT))
		return file_changes.open(path, flags, mode);
	__attribute__((cleanup(walk_end))) struct walk walk = { 0 };
	if (!walk_to_file(&walk, path))
		return -1;
	flags |= O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	AUTO(close) int fd = openat(walk.folder, walk.rest, flags, mode);
	struct stat st;
	if (fd >= 0 && (fstat(fd, &st) || !S_ISREG(st.st_mode))) {
		errno = ENXIO;
		return -1;
	}
	return TAKE_FD(fd);
}

int file_open_folder(const char *path)
{
	__attribute__((cleanup(walk_end))) struct walk walk = { 0 };
	AUTO(free) char *inside = xasprintf("%s/.", path);
	return !walk_to_file(&walk, inside) && errno == EISDIR ? TAKE_FD(walk.folder) : -1;
}

struct error *file_error(int code, const char *path)
{
	struct error *err;
	if (code == ELOOP && geteuid() == 0)
		err = error_remedy(
			error_new("%s: refusing to follow a symlink that is not root's", path),
			"Give the real path, if that is where you want to go.");
	else if (code == ENXIO)
		err = error_new("%s: not a regular file", path);
	else
		err = error_errno(code, "%s", path);
	err->code = code;
	return err;
}

struct error *file_make_parents(const char *path, mode_t mode)
{
	__attribute__((cleanup(walk_end))) struct walk walk = { .new_folder_mode = mode };
	return walk_to_file(&walk, path) ? NULL : file_error(errno, path);
}

// NULL for UTF-8. iconv takes the byte order from the mark, and drops it.
static const char *marked_encoding(const char *bytes, size_t size)
{
	if (size >= 4 && (!memcmp(bytes, "\xff\xfe\0\0", 4) || !memcmp(bytes, "\0\0\xfe\xff", 4)))
		return "UTF-32";
	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
		return "UTF-16";
	return NULL;
}

static struct error *convert(const char *encoding, char **bytes, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	if ((intptr_t)converter == -1)
		return error_errno(errno, "cannot convert it from %s", encoding);
	AUTO(free) char *wide = TAKE(*bytes);
	size_t left = *size, room = 2 * *size;
	char *in = wide, *out = *bytes = xmalloc(room + 1);
	bool failed = iconv(converter, &in, &left, &out, &room) == (size_t)-1 && errno != EINVAL;
	iconv_close(converter);
	*size = out - *bytes;
	return failed ? error_new("it is marked as %s, but byte %td is not", encoding, in - wide)
		      : NULL;
}

static struct error *refuse_nul(const char *bytes, size_t from, size_t size)
{
	const char *nul = memchr(bytes + from, '\0', size - from);
	if (!nul)
		return NULL;
	struct error *err = error_new("not UTF-8 text: byte %td is NUL", nul - bytes);
	err->code = EILSEQ;
	return error_remedy(err, "If it is UTF-16 without a byte order mark, convert it with "
				 "iconv -f UTF-16LE -t UTF-8.");
}

static void unify_line_ends(char *text)
{
	const char *from = text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
	while (*from) {
		size_t length = strcspn(from, "\r");
		text = (char *)memmove(text, from, length) + length;
		from += length;
		// A terminal doubles the CR of a CRLF. Without an LF, each ends a line.
		size_t returns = strspn(from, "\r");
		from += returns;
		if (*from != '\n')
			text = (char *)memset(text, '\n', returns) + returns;
	}
	*text = '\0';
}

struct error *file_read_stream(FILE *stream, size_t limit, char **out)
{
	AUTO(free) char *bytes = NULL;
	const char *encoding = NULL;
	struct error *err = NULL;
	size_t size = 0, capacity = 0, line_length = 0;
	do {
		if (size == capacity)
			bytes = xreallocarray(bytes, (capacity = 2 * size + CHUNK_BYTES) + 1, 1);
		size_t from = size;
		size += fread(bytes + from, 1, CHUNK_BYTES, stream);
		if (ferror(stream))
			return error_errno(errno, "cannot read it");
		if (size > limit)
			return error_new("larger than the limit of %s",
					 size_format((int64_t)limit).text);
		for (size_t i = from; i < size; i++) {
			line_length = bytes[i] == '\n' || bytes[i] == '\r' ? 0 : line_length + 1;
			if (line_length > LONGEST_LINE)
				return error_new("a line is longer than the limit of %s",
						 size_format(LONGEST_LINE).text);
		}
		encoding = marked_encoding(bytes, size);
		err = encoding ? NULL : refuse_nul(bytes, from, size);
	} while (!err && !feof(stream));
	if (encoding) {
		err = convert(encoding, &bytes, &size);
		err = err ? err : refuse_nul(bytes, 0, size);
	}
	if (err)
		return err;
	bytes[size] = '\0';
	unify_line_ends(bytes);
	*out = TAKE(bytes);
	return NULL;
}

struct error *file_read_text(const char *path, size_t limit, char **out)
{
	int fd = file_open(path, O_RDONLY, 0);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	if (!stream)
		return file_error(errno, path);
	struct error *err = file_read_stream(stream, limit, out);
	fclose(stream);
	return error_wrap(err, "%s", path);
}
