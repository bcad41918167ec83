// No list of bad words can find every secret, so a word is dropped unless its place proves that it
// is a name, or it is in a public vocabulary.
//
// The first word is the program. A word with a dash in front is an option, and keeps its name:
// only one letter after a single dash, since -psecret looks like -port. Any other word may be a
// value, as in `echo SECRET`, unless the program is known to take the name of a script or a
// sub-command there. That place is only certain while every earlier word is accounted for. An
// unknown option may have taken the script for its value, and in a joined line any value may have
// had spaces in it. After those, a script has to look like one.
#include "common/cmdline.h"
#include "common/alloc.h"
#include "common/hash.h"
#include "common/text.h"
#include <fnmatch.h>
#include <stdio.h>

#define DROPPED "***"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

// These bound the work that a target can cause. Whatever is beyond them is dropped.
enum {
	MOST_WORDS = 512,
	LONGEST_NAME = 512,
};

// The lists here are globs, separated by spaces.

// Programs whose first operand names what they run: a script, a program or a sub-command.
static const struct launcher {
	const char *programs;
	const char *switches; // Words that take no other word with them.
	const char *valued; // Options whose value is the next word.
	const char *code; // Options after which nothing is a name.
} launchers[] = {
	{ "python python[0-9]* pypy pypy[0-9]*", "-[bBdEiIOPqsSuvm] -[bBEIOsSu][bBEIOsSum]",
	  "-[WX]", "-c* -[a-zA-Z]c* -[bBdEiIOPqsSuv]*c*" },
	{ "sh -sh bash -bash dash ash ksh zsh -zsh fish", "-[eluvx] -[eux][eux] --login", "-o",
	  "-[cs]* -[a-zA-Z]*[cs]* --command*" },
	{ "node nodejs bun deno tsx ts-node", "", "-r --require --import",
	  "-[ep]* --eval* --print* eval" },
	{ "perl perl5* ruby ruby[0-9]* lua lua5* luajit Rscript julia", "-[wTW] -wT", "-I",
	  "-[eE]* -[a-z]*[eE] --eval* --print*" },
	{ "php php[0-9]*", "-[fnq]", "-[cd]", "-[rBRE]*" },
	{ "java", "-jar -m --module -server -ea -ea:* -da -D* -X* -verbose* -agent*:* -javaagent:*",
	  "-cp -classpath --class-path -p --module-path --add-opens --add-exports --add-modules",
	  "" },
	{ "gunicorn uvicorn hypercorn daphne", "", "-[bckw] --bind --workers --host --port", "" },
	{ "env sudo nice nohup setsid timeout tini dumb-init", "-- -i [A-Z_]*=* [0-9]*", "-[un]",
	  "-S* --split-string*" },
	{ "git docker podman kubectl helm systemctl apt apt-get dnf npm yarn pip pip3 cargo go "
	  "dotnet mono terraform rails rake manage.py artisan",
	  "", "", "" },
};

// Servers that rewrite their command line, and the words that they are known to put there.
static const struct server {
	const char *programs, *words;
} servers[] = {
	{ "postgres: nginx: php-fpm*: sshd: sshd-session: sshd-auth: puma: sidekiq uWSGI", "*" },
	{ "gunicorn: unicorn unicorn_rails", "master worker worker[[]*] [[]*]" },
	{ "puma", "[0-9]*.* (*) [[]*]" },
	{ "redis-server redis-sentinel redis-rdb-* redis-aof-* valkey-server valkey-rdb-*",
	  "*:[0-9]* unixsocket:* [[]*]" },
};

static const char scripts[] =
	"*.py *.js *.mjs *.cjs *.ts *.rb *.pl *.php *.sh *.lua *.jl *.R *.jar *.war *.dll "
	"/*bin/* *:app *:application com.*.* org.*.* net.*.* io.*.*";

// Sub-commands and roles, of any program.
static const char verbs[] =
	"agent apply backup beat broker build busy check child client clone compact compile "
	"console consume consumer controller copy create cron daemon delete deploy dump exec "
	"export fetch gateway get idle import index ingest init install job list listen load "
	"main manager master migrate monitor node primary process proxy pull push query queue "
	"reload replica restart restore run runner runserver sample scan scheduler serve server "
	"service shell standby start status stop sync test update upgrade upload wait waiting "
	"watch web work worker";

// Long options that have a single dash, as in Go and Java.
static const char single_dash_options[] =
	"-addr -address -bind -config -config.file -daemon -debug -host -http -javaagent -listen "
	"-log -name -password -port -server -token -user -verbose -workers";

// Whether a word is the value of the option before it.
enum value {
	NOT_VALUE,
	MAYBE_VALUE,
	VALUE,
};

struct reducer {
	VEC(char) out;
	size_t words;
	bool is_joined; // A value may go on in the next word.

	// The rest is about the program, or the script, that was named last.
	const struct launcher *launcher; // Until its script is found.
	const struct server *server; // For as long as its title lasts.
	bool is_certain; // The next operand is the launcher's script.
	enum value next;
	bool has_operand; // One was dropped, so it is too late for a sub-command.
	bool options_ended, is_code;
};

static bool is_among(const char *word, const char *globs)
{
	while (*globs) {
		char glob[32] = "";
		size_t length = strcspn(globs, " ");
		if (fnmatch(memcpy(glob, globs, length), word, 0) == 0)
			return true;
		globs += length + (globs[length] == ' ');
	}
	return false;
}

// Letters, digits and `marks`, but not user:password@host.
static bool is_plain(const char *word, const char *marks)
{
	for (const char *at = word; *at; at++)
		if ((unsigned char)*at < 0x80 && !strchr(LOWER UPPER DIGITS "._-+", *at) &&
		    !strchr(marks, *at))
			return false;
	return *word && strlen(word) <= LONGEST_NAME && !(strchr(word, ':') && strchr(word, '@'));
}

static bool is_path(const char *word)
{
	return is_plain(word, "/:@~") && !strstr(word, "://");
}

static void append(struct reducer *reducer, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		PUSH(&reducer->out, text[i]);
}

// Keeps `length` bytes of the word. What is dropped in a row shares one mark.
static void keep_start(struct reducer *reducer, const char *word, size_t length)
{
	size_t used = reducer->out.count, mark = strlen(DROPPED);
	if (length || used < mark || memcmp(reducer->out.items + used - mark, DROPPED, mark) != 0) {
		append(reducer, " ", used > 0);
		append(reducer, word, length);
		append(reducer, DROPPED, !length || word[length] ? mark : 0);
	}
	if (reducer->is_joined && word[length] && !text_equal(word + length, DROPPED))
		reducer->is_certain = false;
}

static void keep_if(struct reducer *reducer, const char *word, bool is_allowed)
{
	keep_start(reducer, word, is_allowed ? strlen(word) : 0);
}

static void take_program(struct reducer *reducer, const char *word)
{
	// "(sd-pam)" is a title, but in `rake task[SECRET]` the brackets hold arguments.
	bool is_name = is_path(word) || (reducer->words == 1 && is_plain(word, ":[]()"));
	const char *name = is_name ? basename(word) : "";
	keep_if(reducer, word, is_name);
	reducer->launcher = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (is_among(name, launchers[i].programs))
			reducer->launcher = &launchers[i];
	for (size_t i = 0; i < ARRAY_SIZE(servers) && reducer->words == 1; i++)
		if (is_among(name, servers[i].programs))
			reducer->server = &servers[i];
	reducer->is_certain = true;
	reducer->has_operand = !is_name;
	reducer->options_ended = false;
}

// How much of an option is its name, with the '=' or ':' that follows.
static size_t option_name_length(const struct launcher *launcher, const char *word)
{
	size_t length = strcspn(word, "=");
	bool has_value = word[length];
	AUTO(free) char *name = xstrndup(word, length);
	const char *first = name + (name[1] == '-' ? 2 : 1);
	if (!*first)
		return has_value ? 0 : length;
	if (!strchr(LOWER UPPER, *first))
		return 0;
	// Capitals among digits are the mark of a token that happens to begin with dashes.
	if (name[1] == '-')
		return is_plain(name, "") && !(strpbrk(name, UPPER) && strpbrk(name, DIGITS))
			       ? length + has_value
			       : 0;
	bool is_known = launcher &&
			(is_among(name, launcher->switches) || is_among(name, launcher->valued) ||
			 (length == 3 && is_among(name, launcher->code)));
	// A value may follow a colon too, but not the one in Java's -XX:Name=value.
	size_t skipped = text_starts_with(name, "-XX:") ? strlen("-XX:") : 0;
	length = skipped + strcspn(name + skipped, ":");
	name[length] = '\0';
	is_known |= (name[1] == 'D' && word[length] == '=') || is_among(name, single_dash_options);
	return is_known && is_plain(name, ":") ? length + (word[length] != '\0') : 2;
}

static void take_option(struct reducer *reducer, const char *word)
{
	const struct launcher *launcher = reducer->launcher;
	size_t length = option_name_length(launcher, word);
	keep_start(reducer, word, length);
	reducer->options_ended = text_equal(word, "--");
	reducer->next = word[length] || reducer->options_ended ? NOT_VALUE : MAYBE_VALUE;
	if (!launcher || (length && word[1] == '-' && word[length - 1] == '='))
		return;
	if (is_among(word, launcher->switches))
		reducer->next = NOT_VALUE;
	else if (is_among(word, launcher->valued))
		reducer->next = VALUE;
	else
		reducer->is_certain = false;
}

static void take_operand(struct reducer *reducer, const char *word, enum value value)
{
	const struct launcher *launcher = reducer->launcher;
	bool is_certain = launcher && reducer->is_certain;
	if (value == VALUE || (is_certain && is_among(word, launcher->switches))) {
		keep_if(reducer, word, false);
	} else if (is_certain || (launcher && is_path(word) && is_among(word, scripts))) {
		take_program(reducer, word);
	} else {
		bool is_verb = value == NOT_VALUE && !reducer->has_operand && is_among(word, verbs);
		keep_if(reducer, word, is_verb);
		reducer->has_operand |= !is_verb && value == NOT_VALUE;
	}
}

static void take(struct reducer *reducer, const char *word)
{
	const struct launcher *launcher = reducer->launcher;
	bool is_option = *word == '-' && !reducer->options_ended;
	enum value value = reducer->next;
	reducer->next = NOT_VALUE;
	if (!reducer->words++) {
		take_program(reducer, word);
		return;
	}
	bool is_tag = fnmatch("[[]match:[0-9a-f][0-9a-f][0-9a-f][0-9a-f]]", word, 0) == 0;
	if (is_tag || text_equal(word, DROPPED) || reducer->is_code ||
	    reducer->words > MOST_WORDS) {
		keep_if(reducer, word, is_tag);
		return;
	}
	if (reducer->server && !is_option && is_among(word, reducer->server->words)) {
		keep_if(reducer, word, is_plain(word, "/:@[]()*,"));
		return;
	}
	reducer->server = NULL;
	// What looks like an option may be the value of the one before.
	reducer->is_certain &= !(is_option && value == VALUE);
	if (is_option)
		take_option(reducer, word);
	else
		take_operand(reducer, word, value);
	reducer->is_code = launcher && is_among(word, launcher->code);
}

// A server that rewrites its title pads it with either.
static size_t unpadded_length(const char *line, size_t length)
{
	while (length && (line[length - 1] == '\0' || line[length - 1] == ' '))
		length--;
	return length;
}

char *cmdline_reduce(const char *line, size_t length)
{
	length = unpadded_length(line, length);
	AUTO(free) char *copy = memcpy(xcalloc(length + 1, 1), line, length);
	const char *argument = copy + strlen(copy) + 1;
	struct reducer reducer = { .is_joined = strchr(copy, ' ') };
	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		if (*word)
			take(&reducer, word);
	reducer.server = NULL; // After a title come the remains of the arguments.
	for (; argument < copy + length; argument += strlen(argument) + 1)
		take(&reducer, argument);
	PUSH(&reducer.out, '\0');
	return reducer.out.items;
}

char *cmdline_join(const char *line, size_t length)
{
	length = unpadded_length(line, length);
	char *joined = memcpy(xcalloc(length + 1, 1), line, length);
	for (size_t i = 0; i < length; i++)
		if (!joined[i])
			joined[i] = ' ';
	return joined;
}

struct cmdline_tag cmdline_tag(const char *pattern)
{
	struct cmdline_tag tag;
	snprintf(tag.text, sizeof tag.text, CMDLINE_TAG_START "%04x]",
		 (uint16_t)hash_text(0, pattern));
	return tag;
}
