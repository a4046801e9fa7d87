// Reads PTX up to its NUL: the header, the variables and the kernels' signatures. Of
// a body it sees only the braces and the shared variables, so ptxas accepts less.
#include <ctype.h>
#include <stdarg.h>

#include "driver.h"

struct parser {
	struct module *module;
	const char *token, *rest;
	int length, line;
	CUresult status;
};

struct declaration {
	const char *name;
	int length;
	size_t element, alignment, count;
};

__attribute__((format(printf, 3, 4))) static void fail(struct parser *p, CUresult status, const char *format, ...) {
	if (p->status) return;
	p->status = status;
	char *log = p->module->log;
	int n = sprintf(log, "ptxas application ptx input, line %d; fatal   : ", p->line);
	va_list args;
	va_start(args, format);
	vsnprintf(log + n, sizeof p->module->log - n, format, args);
	va_end(args);
}

static void syntax_error(struct parser *p) {
	fail(p, CUDA_ERROR_INVALID_PTX, "Parsing error near '%.*s': syntax error", p->length, p->token);
}

static bool in_word(char c) { return c && (isalnum((unsigned char)c) || strchr("_$%.-", c)); }

static const char *past(const char *s, const char *end) {
	const char *found = strstr(s, end);
	return found ? found + strlen(end) : s + strlen(s);
}

// A token is a word, a string or one character. At the end, and after an error, it is empty.
static void advance(struct parser *p) {
	const char *s = p->rest;
	for (;;) {
		if (isspace((unsigned char)*s)) s++;
		else if (!strncmp(s, "//", 2)) s = past(s, "\n");
		else if (!strncmp(s, "/*", 2)) s = past(s, "*/");
		else break;
	}
	for (; p->rest < s; p->rest++) p->line += *p->rest == '\n';
	p->token = s;
	if (*s == '"') s = past(s + 1, "\"");
	else if (in_word(*s))
		while (in_word(*s)) s++;
	else if (*s) s++;
	p->rest = s;
	p->length = s - p->token;
	if (p->length && !isprint((unsigned char)*p->token)) syntax_error(p);
	if (p->status) p->length = 0;
}

static bool at(const struct parser *p, const char *text) {
	return p->length == (int)strlen(text) && !memcmp(p->token, text, p->length);
}
static bool accept(struct parser *p, const char *text) { return at(p, text) && (advance(p), true); }

static void expect(struct parser *p, const char *text) {
	if (!accept(p, text)) syntax_error(p);
}

static uint64_t number(struct parser *p) {
	bool is_float = p->length > 2 && *p->token == '0' && strchr("fFdD", p->token[1]); // given by its bits
	char *end;
	uint64_t n = is_float ? strtoull(p->token + 2, &end, 16) : strtoull(p->token, &end, 0);
	if (!p->length || end + (*end == 'U') != p->rest) syntax_error(p);
	advance(p);
	return n;
}

static struct declaration declaration(struct parser *p) {
	struct declaration d = {.count = 1};
	for (bool pointer = false; p->length && *p->token == '.';) {
		pointer |= at(p, ".ptr"); // An alignment after it is the pointee's.
		if (accept(p, ".align")) {
			size_t alignment = number(p);
			if (!pointer) d.alignment = alignment;
			continue;
		}
		if (strchr("busf", p->token[1]) && isdigit((unsigned char)p->token[2])) d.element = atoi(p->token + 2) / 8;
		advance(p);
	}
	if (!d.element || d.element > 8 || !p->length || !in_word(*p->token)) syntax_error(p);
	if (!d.alignment) d.alignment = d.element;
	d.name = p->token;
	d.length = p->length;
	advance(p);
	while (accept(p, "[")) {
		d.count *= at(p, "]") ? 0 : number(p);
		expect(p, "]");
	}
	return d;
}

// It is a number, an address, or one byte of an address, as in 0xFF00(generic(x)+8).
static uint64_t initial_value(struct parser *p) {
	uint64_t value = 0;
	if (accept(p, "generic")) {
		expect(p, "(");
		value = initial_value(p);
		expect(p, ")");
	} else if (p->length && !isdigit((unsigned char)*p->token) && *p->token != '-') {
		const struct variable *v = find_variable(p->module, p->token, p->length);
		value = v ? v->address : 0; // A function has no address here.
		advance(p);
	} else if (value = number(p), value && accept(p, "(")) {
		value = (initial_value(p) & value) >> __builtin_ctzl(value);
		expect(p, ")");
	}
	return accept(p, "+") ? value + number(p) : value;
}

static void variable(struct parser *p, bool external) {
	struct declaration d = declaration(p);
	if (external) fail(p, CUDA_ERROR_INVALID_PTX, "Unresolved extern variable '%.*s'", d.length, d.name);
	if (p->status) return;
	char *bytes = add_variable(p->module, d.name, d.length, d.element * d.count);
	if (!bytes) return fail(p, CUDA_ERROR_OUT_OF_MEMORY, "Out of memory");
	if (accept(p, "=")) {
		bool list = accept(p, "{");
		size_t i = 0;
		do {
			uint64_t value = initial_value(p);
			if (i == d.count) return syntax_error(p);
			memcpy(bytes + i++ * d.element, &value, d.element);
		} while (list && accept(p, ","));
		if (list) expect(p, "}");
	}
	expect(p, ";");
}

// Returns the bytes of shared memory that the body declares.
static size_t body(struct parser *p) {
	size_t shared = 0;
	expect(p, "{");
	for (int depth = 1; depth;) {
		if (!p->length) return syntax_error(p), 0;
		if (accept(p, ".shared")) {
			struct declaration d = declaration(p);
			if (!p->status) shared = round_up(shared, d.alignment) + d.element * d.count;
			continue;
		}
		depth += at(p, "{") - at(p, "}");
		advance(p);
	}
	return shared;
}

static void entry(struct parser *p) {
	struct kernel *k = add_kernel(p->module, p->token, p->length);
	advance(p);
	if (accept(p, "(") && !accept(p, ")")) {
		do {
			expect(p, ".param");
			struct declaration d = declaration(p);
			if (p->status) return;
			size_t offset = round_up(k->args_size, d.alignment), size = d.element * d.count;
			if (!contains(0, MAX_ARGS, offset, size))
				return fail(p, CUDA_ERROR_INVALID_PTX, "Entry function '%s' uses too much parameter space", k->name);
			*APPEND(k->parameters, k->parameter_count) = (struct parameter){offset, size};
			k->args_size = offset + size;
		} while (accept(p, ","));
		expect(p, ")");
	}
	while (p->length && *p->token == '.') {
		bool limit = at(p, ".maxntid") || at(p, ".reqntid");
		advance(p);
		uint64_t product = 1;
		do product *= number(p);
		while (accept(p, ","));
		if (limit && product < k->max_threads) k->max_threads = product;
	}
	k->static_shared = body(p);
	if (k->static_shared > DEFAULT_SHARED)
		fail(p, CUDA_ERROR_INVALID_PTX, "Entry function '%s' uses too much shared data", k->name);
}

static void skip_definition(struct parser *p) {
	while (p->length && !at(p, "{") && !at(p, ";")) advance(p);
	if (!accept(p, ";")) body(p);
}

// The newest PTX that a driver compiles, times ten.
static int newest_ptx(void) {
	int major = config.version / 1000, minor = config.version % 1000 / 10;
	return (major - 4) * 10 + minor;
}

static void header(struct parser *p) {
	int major, minor, arch;
	char suffix = 0;
	expect(p, ".version");
	if (sscanf(p->token, "%d.%d", &major, &minor) != 2) return syntax_error(p);
	if (major * 10 + minor > newest_ptx())
		fail(p, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "Unsupported .version %d.%d; current version is '%d.%d'", major, minor,
			newest_ptx() / 10, newest_ptx() % 10);
	advance(p);
	expect(p, ".target");
	if (sscanf(p->token, "sm_%d%c", &arch, &suffix) < 1) return syntax_error(p);
	if (arch > config.arch || (suffix == 'a' && arch != config.arch))
		fail(p, CUDA_ERROR_INVALID_PTX, "SM version specified by .target is higher than default SM version assumed");
	do advance(p);
	while (accept(p, ","));
	expect(p, ".address_size");
	expect(p, "64");
}

CUresult load_ptx(struct module *m, const char *text) {
	struct parser parser = {.module = m, .rest = text, .line = 1}, *p = &parser;
	advance(p);
	if (!at(p, ".version")) return CUDA_ERROR_INVALID_IMAGE;
	header(p);
	while (p->length && !p->status) {
		bool external = accept(p, ".extern");
		while (accept(p, ".visible") || accept(p, ".weak") || accept(p, ".common")) {
		}
		if (accept(p, ".entry")) entry(p);
		else if (accept(p, ".global") || accept(p, ".const")) variable(p, external);
		else if (at(p, ".func") || at(p, ".shared") || at(p, ".section") || at(p, ".pragma") || at(p, ".alias"))
			skip_definition(p);
		else if (accept(p, ".file")) advance(p), advance(p);
		else syntax_error(p);
	}
	return p->status;
}
