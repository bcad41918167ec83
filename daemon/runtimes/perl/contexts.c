// Perl has a stack of contexts, one for each open block, loop, eval and call, and a new such stack
// for each sort, tied variable or signal handler. A call's context has the statement that made it,
// so each function is given the line that the context inside it has.
#include "common/hash.h"
#include "daemon/runtimes/perl/perl.h"

enum {
	LONGEST_NAME = 1024,
	MOST_OPS_VISITED = 4096,
	DEEPEST_OP = 64,
	CALLS_WITH_VALUES = 3,
	LARGEST_PAD = 1024,
	CONTEXTS_SKIMMED = 4 * CHAIN_SKIMMED,
};

// Where in a function its call has got to.
struct position {
	uint64_t cop; // The statement.
	uint64_t op; // The one that is running or, if `op_is_next`, the one to return to.
	bool op_is_next;
	uint64_t pad; // Its variables, or 0.
	uint64_t loops_hash;
};

struct reader {
	struct perl *perl;
	struct host *host;
	struct remote *remote;
	struct chain *chain;
	struct position at; // In the call that is to be added next.
	int ops_left;
};

static struct perl_sv read_sv(struct remote *remote, uint64_t address)
{
	struct perl_sv sv = { 0 };
	remote_read(remote, address, &sv, sizeof sv);
	return sv;
}

static char *hek_text(struct remote *remote, uint64_t hek)
{
	return remote_text(remote, hek + HEK_TEXT, LONGEST_NAME);
}

static char *name_package(const struct reader *reader, uint64_t address)
{
	struct remote *remote = reader->remote;
	struct perl_sv stash = address ? read_sv(remote, address) : (struct perl_sv){ 0 };
	uint64_t name = 0;
	if (stash.flags & HV_HAS_AUX) {
		uint64_t buckets = remote_word(remote, stash.body + HV_LAST_BUCKET) + 1;
		uint64_t aux =
			reader->perl->minor >= 36 ? stash.body + HV_AUX : stash.value + 8 * buckets;
		name = remote_word(remote, aux);
		if (remote_uint(remote, aux + AUX_NAME_COUNT, 4))
			name = remote_word(remote, name);
	}
	return name ? hek_text(remote, name) : xstrdup("__ANON__");
}

static char *name_sub(const struct reader *reader, uint64_t body)
{
	struct remote *remote = reader->remote;
	uint64_t flags = remote_uint(remote, body + CV_FLAGS, 4);
	uint64_t hek = remote_word(remote, body + CV_GLOB_OR_NAME);
	uint64_t stash = remote_word(remote, body + CV_STASH);
	if (!hek)
		return xstrdup("(unknown)");
	if (!(flags & CV_IS_NAMED)) {
		uint64_t glob = remote_word(remote, hek);
		hek = remote_word(remote, glob + GV_NAME);
		stash = remote_word(remote, glob + GV_STASH);
	}
	AUTO(free) char *name = hek_text(remote, hek);
	if (flags & CV_IS_LEXICAL)
		return TAKE(name);
	AUTO(free) char *package = name_package(reader, stash);
	return package && name ? xasprintf("%s::%s", package, name) : NULL;
}

static char *name_file(const struct reader *reader, uint64_t cop)
{
	struct remote *remote = reader->remote;
	uint64_t file = remote_word(remote, cop + COP_FILE);
	if (reader->perl->globals.curcop)
		file = remote_word(remote, remote_word(remote, file) + GV_NAME) + HEK_TEXT + 2;
	return remote_text(remote, file, LONGEST_NAME);
}

// The only statement of a block is never marked as the current one, but is still in the tree of
// ops. Returns the last such before the position, starting with `cop`; or 0 if that is not under
// the op at `address`.
static uint64_t find_statement(struct reader *reader, uint64_t address, uint64_t cop, int depth)
{
	struct remote *remote = reader->remote;
	struct perl_op op;
	if (--reader->ops_left < 0 || !depth || !remote_read(remote, address, &op, sizeof op))
		return 0;
	if (reader->at.op_is_next
		    ? op.next == reader->at.op && (op.bits & OP_TYPE_MASK) != reader->perl->scope
		    : address == reader->at.op)
		return cop;
	uint64_t child =
		op.flags & OP_HAS_CHILDREN ? remote_word(remote, address + OP_FIRST_CHILD) : 0;
	while (child && reader->ops_left > 0 && remote_read(remote, child, &op, sizeof op)) {
		if (!(op.bits & OP_TYPE_MASK) && op.target == reader->perl->nextstate)
			cop = child;
		uint64_t found = find_statement(reader, child, cop, depth - 1);
		if (found)
			return found;
		child = op.bits & OP_HAS_SIBLING ? op.sibling : 0;
	}
	return 0;
}

// Of the sub `cv` or, if that is 0, of `other`. NULL if something could not be read.
static struct label *label_call(struct reader *reader, uint64_t cv, const char *other)
{
	struct remote *remote = reader->remote;
	struct perl_sv sub = cv ? read_sv(remote, cv) : (struct perl_sv){ 0 };
	uint64_t cop = reader->at.cop;
	struct perl_op statement;
	if (!remote_read(remote, cop, &statement, sizeof statement) ||
	    (cv && (sub.flags & SV_TYPE_MASK) - SV_CODE > 1)) // Or a format.
		return NULL;
	uint64_t callee =
		cv ? remote_word(remote, sub.body + CV_GLOB_OR_NAME) : hash_text(0, other);
	uint64_t key =
		HASH(callee, cop, reader->at.op, reader->at.op_is_next,
		     remote_word(remote, cop + COP_FILE), remote_uint(remote, cop + COP_LINE, 4));
	struct label *known = labels_find(&reader->perl->labels, key, reader->host->now_us);
	if (known)
		return known;
	reader->ops_left = MOST_OPS_VISITED;
	if (reader->at.op && (statement.bits & OP_HAS_SIBLING))
		cop = find_statement(reader, statement.sibling, cop, DEEPEST_OP) ?: cop;
	AUTO(free) char *name = cv ? name_sub(reader, sub.body) : xstrdup(other);
	AUTO(free) char *file = name_file(reader, cop);
	int line = (int)remote_uint(remote, cop + COP_LINE, 4);
	if (remote->failed || !name || line < 0)
		return NULL;
	return labels_add(&reader->perl->labels, key, label_new(name, file, line));
}

// Enough of a value to tell that a loop has changed it. A number is itself.
static uint64_t summarize(struct remote *remote, struct perl_sv sv)
{
	if ((sv.flags & SV_TYPE_MASK) == SV_ARRAY || (sv.flags & SV_TYPE_MASK) == SV_HASH)
		return remote_word(remote, sv.body + BODY_LENGTH);
	if (sv.flags & (SV_IS_INTEGER | SV_IS_REAL))
		return remote_word(remote,
				   sv.body + (sv.flags & SV_IS_INTEGER ? BODY_INTEGER : BODY_REAL));
	if (sv.flags & SV_IS_STRING)
		return HASH(remote_word(remote, sv.body + BODY_LENGTH),
			    remote_word(remote, sv.value));
	return sv.flags & SV_IS_REFERENCE ? sv.value : 0;
}

// A pad has a sub's variables, and the results of its ops. Those show progress that is kept
// elsewhere.
static void read_pad(const struct reader *reader)
{
	struct remote *remote = reader->remote;
	struct chain *chain = reader->chain;
	struct perl_sv pad = read_sv(remote, reader->at.pad);
	uint64_t count = remote_word(remote, pad.body + BODY_LENGTH) + 1, values[LARGEST_PAD];
	if ((pad.flags & SV_TYPE_MASK) != SV_ARRAY || count > LARGEST_PAD ||
	    !remote_read(remote, pad.value, values, count * sizeof *values)) {
		// A loop whose own variables cannot all be seen must not seem to repeat.
		if (!chain->calls.count)
			chain->values_hash = (uint64_t)reader->host->now_us;
		return;
	}
	chain->values_hash = hash_word(chain->values_hash, reader->at.loops_hash);
	for (size_t i = 0, counters = 0; i < count; i++) {
		struct perl_sv sv = values[i] ? read_sv(remote, values[i]) : (struct perl_sv){ 0 };
		uint64_t value = summarize(remote, sv);
		chain->values_hash = hash_word(chain->values_hash, value) | 1;
		if (chain->calls.count || !values[i] || (sv.flags & SV_IS_TEMPORARY) ||
		    counters == CHAIN_INTEGERS)
			continue;
		chain->integers[counters] = (int64_t)value;
		chain->is_integer |= (uint32_t) !!(sv.flags & SV_IS_INTEGER) << counters++;
	}
}

static bool add_call(struct reader *reader, uint64_t address, uint64_t cv, const char *other,
		     bool is_entry)
{
	struct chain *chain = reader->chain;
	if (chain->skim)
		return true;
	struct label *label = label_call(reader, cv, other);
	if (!label)
		return false;
	if (reader->at.pad && chain->calls.count < CALLS_WITH_VALUES) {
		read_pad(reader);
		reader->remote->failed = false; // A value that has just been freed costs no frame.
	}
	PUSH(&chain->calls, { label, address, cv, (int64_t)reader->at.op, is_entry,
			      .locals_hash = reader->at.loops_hash });
	return true;
}

static bool read_context(struct reader *reader, uint64_t address, bool is_comparison)
{
	struct chain *chain = reader->chain;
	struct perl_context it;
	if (!remote_read(reader->remote, address, &it, sizeof it))
		return false;
	unsigned type = it.type & CONTEXT_TYPE_MASK;
	if (type >= CONTEXT_FIRST_FOREACH && type <= CONTEXT_LAST_FOREACH)
		reader->at.loops_hash =
			hash_bytes(reader->at.loops_hash, it.position, sizeof it.position);
	if (type < CONTEXT_SUB || type > CONTEXT_EVAL || (it.type & CONTEXT_IS_HIDDEN))
		return true;
	bool is_eval = type == CONTEXT_EVAL;
	bool is_entry =
		!it.return_op && !is_comparison && (is_eval || !(it.type & SUB_IS_IN_REGEX));
	// C code that calls a sub in an eval enters the evaluator once for both, or not at all.
	if (is_entry && is_eval && (it.type & EVAL_IS_BLOCK) && chain->calls.count) {
		is_entry = chain->calls.items[chain->calls.count - 1].is_entry;
		chain->calls.items[chain->calls.count - 1].is_entry = false;
	}
	if (!add_call(reader, address, is_eval ? 0 : it.cv, "(eval)", is_entry))
		return false;
	// A block is a part of the sub around it, and has its variables.
	bool is_block = is_eval && (it.type & EVAL_IS_BLOCK);
	uint64_t pad = is_block ? reader->at.pad : 0;
	if (!chain->skim)
		chain->calls.items[chain->calls.count - 1].is_inline = is_block;
	reader->at = (struct position){ it.caller_cop, it.return_op, true,
					type == CONTEXT_SUB ? it.caller_pad : pad };
	return true;
}

bool perl_read_contexts(struct perl *perl, struct host *host,
			const struct perl_variables *variables, struct chain *out)
{
	struct remote *remote = host->remote;
	struct reader reader = { perl,
				 host,
				 remote,
				 out,
				 { remote_word(remote, variables->curcop),
				   remote_word(remote, variables->op),
				   .pad = remote_word(remote, variables->comppad) } };
	uint64_t address = remote_word(remote, variables->stackinfo);
	if (!address)
		return !remote->failed;
	size_t left = out->skim ? CONTEXTS_SKIMMED : SIZE_MAX;
	for (struct perl_stackinfo info; address; address = info.previous) {
		if (!remote_read(remote, address, &info, sizeof info) ||
		    info.last > info.capacity || info.last < -1)
			return false;
		for (int64_t i = info.last; i >= 0; i--) {
			out->cut = !left-- || out->calls.count == CHAIN_LONGEST;
			if (out->cut)
				return true;
			if (!read_context(&reader, info.contexts + i * sizeof(struct perl_context),
					  !i && info.type == STACKINFO_SORT))
				return false;
		}
	}
	return add_call(&reader, 0, 0, "(main)", true);
}
