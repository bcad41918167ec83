// PHP 8, built without thread safety as the CLI, FPM and mod_php usually are. It exports its
// globals and its evaluator for the sake of extensions.
#include "daemon/runtimes/php/php.h"
#include "common/text.h"
#include "daemon/runtimes/exports.h"
#include "daemon/unwind/calls.h"

enum {
	STACK_REACH = 1 << 20, // How far the innermost jump buffer may be from SP.
	STACK_ALIGNMENT = 16,
};

static const struct php_layout layouts[] = {
	{ 20200930, 488, 60, 68, 72, 144 }, // 8.0
	{ 20210902, 488, 60, 68, 72, 144 }, // 8.1
	{ 20220829, 488, 76, 80, 88, 152 }, // 8.2
	{ 20230831, 488, 72, 76, 80, 144 }, // 8.3
	{ 20240924, 488, 92, 96, 104, 168 }, // 8.4
	{ 20250925, 512, 92, 96, 104, 168 }, // 8.5
};

static void decline(struct host *host)
{
	host_notice(host, "This PHP shows only native frames. pmp reads PHP 8.0 to 8.5, and not "
			  "thread-safe (ZTS) or debug builds.");
}

// The cold part has no symbol. It is where the evaluator jumps to without giving up its frame.
static void examine_evaluator(struct php *php, const struct mapping *binary)
{
	struct code *code = binary->module->code;
	uint64_t address = php->evaluator.start - binary->bias, start, end;
	size_t size = 0;
	AUTO(free)
	uint8_t *bytes = code_read_function(code, php->evaluator.end - binary->bias - 1, &size);
	php->body = code_site(code, address + size / 2);
	for (size_t at = 0, length = 1; bytes && length && at < size; at += length) {
		struct instruction it = instructions_decode(bytes + at, size - at, address + at);
		length = it.length;
		if ((it.flow == FLOW_JUMP || it.flow == FLOW_BRANCH) && it.target &&
		    it.target - address >= size &&
		    code_site(code, it.target).rule.cfa_offset == php->body.rule.cfa_offset &&
		    code_function(code, it.target, &start, &end)) {
			php->cold = (struct pc_range){ start + binary->bias, end + binary->bias };
			return;
		}
	}
}

static void *detect(struct host *host)
{
	const struct mapping *binary = host_find_exporter(host, "*php*", "zend_execute_ex");
	if (!binary)
		return NULL;
	struct export evaluator = exports_find(binary, "execute_ex");
	struct export script = exports_find(binary, "php_execute_script_ex"); // From 8.4.
	if (!script.address)
		script = exports_find(binary, "php_execute_script");
	struct php found = {
		.script = { script.address, script.address + script.size },
		.evaluator = { evaluator.address, evaluator.address + evaluator.size },
		.own = { binary->start, binary->end },
		.globals = host_find_variable(host, binary, "executor_globals"),
		.modules = host_find_variable(host, binary, "module_registry"),
		.sapi = host_find_variable(host, binary, "sapi_module"),
		.sapi_globals = host_find_variable(host, binary, "sapi_globals"),
	};
	if (!found.globals || !found.modules || !evaluator.size) {
		decline(host);
		return NULL;
	}
	struct php *php = NEW(struct php);
	*php = found;
	if (binary->module->code)
		examine_evaluator(php, binary);
	return php;
}

static void close_php(void *self)
{
	struct php *php = self;
	labels_clear(&php->labels);
	label_unref(php->request);
	free(php);
}

// The version is in no variable, but each module says what it was built for.
static void find_layout(struct php *php, struct host *host)
{
	static const char *const servers[] = { "fpm-fcgi", "cgi-fcgi", "apache2handler",
					       "cli-server", "litespeed" };
	struct remote *remote = host->remote;
	if (!remote_uint(remote, php->modules + ARRAY_COUNT, 4))
		return;
	uint64_t core = remote_word(remote, remote_word(remote, php->modules + ARRAY_BUCKETS));
	uint64_t api = remote_uint(remote, core + MODULE_API, 4);
	bool is_debug = remote_uint(remote, core + MODULE_IS_DEBUG, 1);
	AUTO(free) char *sapi = remote_text(remote, remote_word(remote, php->sapi), 32);
	if (remote->failed)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].api == api && !is_debug)
			php->layout = &layouts[i];
	for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
		if (text_equal(sapi, servers[i]))
			php->request = label_new("[request]", NULL, 0);
	php->is_unknown = !php->layout;
	if (php->is_unknown)
		decline(host);
}

// Extensions start threads of their own, and a program may embed PHP in any one.
static bool is_in_this_thread(const struct php *php, struct host *host)
{
	if (host->target->tid == host->target->identity->pid)
		return true;
	uint64_t jump_buffer = remote_word(host->remote, php->globals + GLOBALS_BAILOUT);
	return host->capture &&
	       jump_buffer - host->capture->registers.value[REGISTER_SP] < STACK_REACH;
}

static bool calls(void *self, struct host *host, struct chain *out)
{
	struct php *php = self;
	if (!php->layout && !php->is_unknown)
		find_layout(php, host);
	if (!php->layout || !is_in_this_thread(php, host))
		return true;
	if (!php_read_frames(php, host, out))
		return false;
	// One request's frames are just like the last one's. Only the time that it began differs,
	// which is noted once opcache or the script has asked for it.
	uint64_t began =
		php->request ? remote_word(host->remote, php->sapi_globals + SAPI_REQUEST_TIME) : 0;
	php->is_untimed = php->request && !began;
	if (!out->calls.count || out->cut)
		return true;
	if (began) {
		out->calls.items[out->calls.count - 1].is_entry = false;
		PUSH(&out->calls, { label_ref(php->request), .code = began });
	}
	out->calls.items[out->calls.count - 1].is_entry = true;
	return true;
}

static void annotate(void *self, struct host *host, const struct proc_syscall *call,
		     struct frames *frames)
{
	struct php *php = self;
	for (size_t i = 1; i < frames->count; i++)
		if (pc_range_has(php->script, &frames->items[i - 1]))
			php->script_caller = frames->items[i].pc;
}

static enum role role(void *self, const struct frame *frame)
{
	const struct php *php = self;
	// With no time to know a request by, its native call is shown, and so can be watched.
	bool is_request = pc_range_has(php->script, frame) || frame->pc == php->script_caller;
	if (php->is_unknown)
		return ROLE_FOREIGN;
	if (php->is_untimed && is_request)
		return ROLE_REQUEST;
	if (pc_range_has(php->evaluator, frame) || pc_range_has(php->cold, frame) ||
	    pc_range_has(php->jit, frame))
		return ROLE_EVALUATOR;
	return pc_range_has(php->own, frame) ? ROLE_INTERNAL : ROLE_FOREIGN;
}

// The evaluator jumps to the JIT's code, which runs in its frame. That code is in memory that the
// workers share, as PCRE's is not. Some of its stubs move SP, and then the stack is cut.
static enum step step(void *self, struct host *host, struct walk *walk, struct rule *rule)
{
	struct php *php = self;
	const struct frame *frame = walk_last(walk);
	if (frame->place.module->is_elf)
		return STEP_DECLINED;
	const struct mapping *code = space_find(host->space, frame->pc - !frame->interrupted);
	if (!code || !(text_starts_with(code->path, "/dev/zero") ||
		       text_starts_with(code->path, "/anon_hugepage")))
		return STEP_DECLINED;
	php->jit = (struct pc_range){ code->start, code->end };
	*rule = php->body.rule;
	if (!php->body.has_rule || !registers_have(&walk->registers, rule->cfa_register))
		return STEP_FAILED;
	// The largest comes first, since the room that the JIT makes may hold old return addresses.
	int extra = rule->cfa_register == REGISTER_SP ? PHP_JIT_MOST_FRAME : 0;
	for (; extra >= 0; extra -= STACK_ALIGNMENT) {
		rule->cfa_offset = php->body.rule.cfa_offset + extra;
		uint64_t cfa = walk->registers.value[rule->cfa_register] + rule->cfa_offset, caller;
		if (walk_read(walk, cfa + rule->value[REGISTER_PC], &caller) &&
		    calls_find(walk->space, arch_strip(caller)).length)
			return STEP_CALLER;
	}
	return STEP_FAILED;
}

const struct provider php_provider = {
	.detect = detect,
	.close = close_php,
	.step = step,
	.annotate = annotate,
	.module = "[php]",
	.ops_are_calls = true,
	.role = role,
	.calls = calls,
};
