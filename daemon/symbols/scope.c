#include "daemon/symbols/scope.h"

enum {
	LONGEST_NAME = 256,
	MOST_BRIEF_BYTES = 32 << 10, // Without members. A process may have a thousand such scopes.
};

struct scope *scope_new(struct module *module, uint64_t address, bool with_members)
{
	struct scope *scope = NEW(struct scope);
	*scope = (struct scope){ 1, module_ref(module), address, with_members,
				 .frame_base = cursor_over(NULL, 0) };
	return scope;
}

struct scope *scope_ref(struct scope *scope)
{
	scope->references++;
	return scope;
}

void scope_unref(struct scope *scope)
{
	if (!scope || --scope->references)
		return;
	module_unref(scope->module);
	free(scope->variables.items);
	free(scope->types.items);
	free(scope->members.items);
	free(scope->bytes);
	free(scope);
}

static uint64_t get_number(struct cursor *body)
{
	return cursor_uint(body, sizeof(uint64_t));
}

static const char *get_name(struct cursor *body)
{
	const char *name = cursor_text(body);
	return name && strlen(name) < LONGEST_NAME ? name : "?";
}

static void get_variable(struct scope *scope, struct cursor *body)
{
	struct scope_variable variable = { get_name(body) };
	variable.inlined_at = get_name(body);
	variable.line = get_number(body);
	variable.flags = get_number(body);
	variable.type = get_number(body);
	variable.offset = get_number(body);
	variable.location = cursor_split(body, get_number(body));
	if (!body->failed && scope->variables.count < SCOPE_MOST_VARIABLES)
		PUSH(&scope->variables, variable);
}

static void get_type(struct scope *scope, struct cursor *body)
{
	uint64_t kind = get_number(body);
	struct scope_type type = { kind <= TYPE_VARIANTS ? kind : TYPE_UNKNOWN,
				   .first_member = scope->members.count };
	type.size = get_number(body);
	type.target = get_number(body);
	body->failed |= scope->types.count == SCOPE_MOST_TYPES;
	if (!body->failed)
		PUSH(&scope->types, type);
}

static void get_member(struct scope *scope, struct cursor *body)
{
	struct scope_member member = { get_name(body) };
	member.type = get_number(body);
	member.bit_offset = get_number(body);
	member.bits = get_number(body);
	member.value = get_number(body);
	member.has_value = get_number(body);
	if (body->failed || !scope->types.count || scope->members.count == SCOPE_MOST_MEMBERS)
		return;
	PUSH(&scope->members, member);
	scope->types.items[scope->types.count - 1].member_count++;
}

static void get_global(struct scope *scope, struct cursor *body)
{
	struct scope_variable variable = { get_name(body), "*", .type = scope->types.count };
	struct scope_type type = { .size = get_number(body), .first_member = scope->members.count };
	variable.location = cursor_split(body, get_number(body));
	if (body->failed || scope->types.count == SCOPE_MOST_TYPES ||
	    scope->variables.count == SCOPE_MOST_VARIABLES)
		return;
	PUSH(&scope->types, type);
	PUSH(&scope->variables, variable);
}

void scope_parse(struct scope *scope, uint8_t *bytes, size_t size)
{
	if (!scope->with_members && size > MOST_BRIEF_BYTES) {
		size = MOST_BRIEF_BYTES;
		bytes = xreallocarray(bytes, size, 1);
	}
	scope->bytes = bytes;
	for (struct cursor body = cursor_over(bytes, size); cursor_left(&body) && !body.failed;) {
		uint64_t record = get_number(&body);
		if (record == RECORD_FRAME_BASE)
			scope->frame_base = cursor_split(&body, get_number(&body));
		else if (record == RECORD_VARIABLE)
			get_variable(scope, &body);
		else if (record == RECORD_TYPE)
			get_type(scope, &body);
		else if (record == RECORD_MEMBER)
			get_member(scope, &body);
		else if (record == RECORD_GLOBAL)
			get_global(scope, &body);
		else
			return;
	}
}

void scope_settle(struct scope *scope)
{
	module_unref(TAKE(scope->module));
	scope->is_answered = true;
}

const struct scope_type *scope_type(const struct scope *scope, uint64_t index)
{
	static const struct scope_type unknown = { TYPE_UNKNOWN };
	return index < scope->types.count ? &scope->types.items[index] : &unknown;
}
