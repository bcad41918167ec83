#include "cli/fleet/client.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/inifile.h"
#include "common/sizes.h"
#include "common/text.h"
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#define ZLIB_CONST
#include <zlib.h>

// Otherwise an insert succeeds while a shard is down, and a query can fail after its status is
// sent.
#define SETTINGS                                                                                   \
	"insert_distributed_sync=1&wait_end_of_query=1&max_query_size=100000000"                   \
	"&max_ast_elements=10000000&max_expanded_ast_elements=10000000"
enum {
	ATTEMPTS = 3,
	FIRST_PAUSE_US = 500000,
	LONGEST_REASON = 400,
};

// libcurl and what it links take longer to load than most commands take to run.
static struct {
	CURL *(*easy_init)(void);
	CURLcode (*easy_setopt)(CURL *, CURLoption, ...);
	CURLcode (*easy_perform)(CURL *);
	CURLcode (*easy_getinfo)(CURL *, CURLINFO, ...);
	void (*easy_cleanup)(CURL *);
} curl;

struct client {
	CURL *handle;
	char *url;
	char reason[CURL_ERROR_SIZE];
};

static struct error *load_curl(void)
{
	static const char *const names[] = { "libcurl.so.4", "libcurl-gnutls.so.4" };
	void *library = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(names) && !library; i++)
		library = dlopen(names[i], RTLD_NOW);
#define FIND(name) (curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name))
	if (library && FIND(easy_init) && FIND(easy_setopt) && FIND(easy_perform) &&
	    FIND(easy_getinfo) && FIND(easy_cleanup))
		return NULL;
	return error_remedy(error_new("cannot load libcurl"), "Install it: apt install libcurl4");
}

// The URL is never repeated here, since what is wrong with it may be a password.
static struct error *check_url(const char *url)
{
	if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
		return error_remedy(error_usage("the URL must begin with http:// or https://"),
				    "Give ClickHouse's HTTP interface, such as http://db:8123.");
	if (strchr(url, '@') || strcasestr(url, "password") || strstr(url, "user="))
		return error_remedy(
			error_usage("the URL must not contain credentials, which `ps` would show"),
			"Put USER:PASSWORD in a file and give --credentials FILE, or set "
			"PMP_FLEET_USER and PMP_FLEET_PASSWORD.");
	return NULL;
}

// The file may be a pipe from a password manager. Nothing in it is repeated in a message.
static struct error *read_credentials(struct client *client, const char *path)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return error_errno(errno, "cannot read the credentials in %s", path);
	AUTO(free) char *text = NULL;
	struct error *err = file_read_stream(file, MIB, &text);
	fclose(file);
	if (err)
		return error_wrap(err, "%s", path);
	char *user, *password;
	if (!ini_first_pair(text, &user, &password))
		return error_remedy(error_new("%s holds no credentials", path),
				    "Its first line must be USER:PASSWORD.");
	curl.easy_setopt(client->handle, CURLOPT_USERNAME, user);
	curl.easy_setopt(client->handle, CURLOPT_PASSWORD, password);
	return NULL;
}

static struct error *set_credentials(struct client *client, const char *path)
{
	const char *user = getenv("PMP_FLEET_USER"), *password = getenv("PMP_FLEET_PASSWORD");
	path = path ? path : getenv("PMP_FLEET_CREDENTIALS");
	if (path && *path)
		return read_credentials(client, path);
	if (user || password) {
		curl.easy_setopt(client->handle, CURLOPT_USERNAME, user ? user : "default");
		curl.easy_setopt(client->handle, CURLOPT_PASSWORD, password ? password : "");
	}
	return NULL;
}

static size_t receive(char *bytes, size_t size, size_t count, void *answer)
{
	buffer_add(answer, bytes, size * count);
	return size * count;
}

struct error *client_open(const char *url, const char *credentials, struct client **out)
{
	struct error *err = check_url(url);
	err = err ? err : load_curl();
	if (err)
		return err;
	AUTO(client_close) struct client *client = NEW(struct client);
	CURL *handle = client->handle = curl.easy_init();
	client->url = xstrdup(url);
	curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, client->reason);
	curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
	curl.easy_setopt(handle, CURLOPT_USERAGENT, "pmp/" PMP_VERSION);
	curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, 10L);
	curl.easy_setopt(handle, CURLOPT_TIMEOUT, 120L);
	if (getenv("PMP_FLEET_CA"))
		curl.easy_setopt(handle, CURLOPT_CAINFO, getenv("PMP_FLEET_CA"));
	err = set_credentials(client, credentials);
	if (!err)
		*out = TAKE(client);
	return err;
}

void client_close(struct client *client)
{
	if (!client)
		return;
	curl.easy_cleanup(client->handle);
	free(client->url);
	free(client);
}

const char *client_url(const struct client *client)
{
	return client->url;
}

static struct error *transport_error(const struct client *client, CURLcode result)
{
	struct error *err =
		error_new("%s", client->reason[0] ? client->reason : "the request failed");
	if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
		return error_remedy(err, "If a private authority signed the server's certificate, "
					 "name its file in PMP_FLEET_CA.");
	err->code = result == CURLE_URL_MALFORMAT || result == CURLE_SSL_CONNECT_ERROR ? 0 : EAGAIN;
	return error_remedy(err, "Check that ClickHouse's HTTP interface listens there.");
}

// The status is 500 for most things, so ClickHouse's own code says more.
static struct error *server_error(long status, const char *body)
{
	enum {
		UNKNOWN_TABLE = 60,
		READONLY = 164,
		ACCESS_DENIED = 497
	};
	// Timeouts, too many queries or parts, a lack of memory, and shards out of reach.
	static const long passing[] = { 32, 159, 202, 209, 210, 241, 252, 279 };
	long code = text_starts_with(body, "Code: ") ? strtol(body + 6, NULL, 10) : 0;
	size_t length = strnlen(body, LONGEST_REASON);
	while (length && body[length - 1] == '\n')
		length--;
	struct error *err = error_new("HTTP %ld: %.*s", status, (int)length, body);
	for (char *newline; (newline = strchr(err->message, '\n'));)
		*newline = ' ';
	err->code = code == UNKNOWN_TABLE                       ? ENOENT
		    : status == 429 || (status >= 500 && !code) ? EAGAIN
								: 0;
	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		err->code = code == passing[i] ? EAGAIN : err->code;
	if (status == 401 || status == 403 || code == READONLY || code == ACCESS_DENIED)
		return error_remedy(err, "Give a user that may do this: --credentials FILE, or "
					 "PMP_FLEET_USER and PMP_FLEET_PASSWORD.");
	return err;
}

static struct error *attempt(struct client *client, struct buffer *answer)
{
	long status = 0;
	answer->length = 0;
	buffer_add(answer, "", 0);
	curl.easy_setopt(client->handle, CURLOPT_WRITEDATA, answer);
	CURLcode result = curl.easy_perform(client->handle);
	if (result)
		return transport_error(client, result);
	curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
	return status == 200 ? NULL : server_error(status, answer->text);
}

static struct error *post(struct client *client, const char *parameters, const struct buffer *body,
			  bool compressed, struct buffer *answer)
{
	AUTO(buffer_clear) struct buffer ignored = { 0 };
	AUTO(free)
	char *url = xasprintf("%s%c" SETTINGS "%s", client->url,
			      strchr(client->url, '?') ? '&' : '?', parameters);
	struct curl_slist encoding = { "Content-Encoding: gzip" };
	struct curl_slist headers = { "Expect:", compressed ? &encoding : NULL };
	curl.easy_setopt(client->handle, CURLOPT_URL, url);
	curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, &headers);
	curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS, body->text);
	curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
	for (int tried = 1;; tried++) {
		struct error *err = attempt(client, answer ? answer : &ignored);
		if (!err || err->code != EAGAIN || tried == ATTEMPTS)
			return error_wrap(err, "%s", client->url);
		error_free(err);
		usleep(FIRST_PAUSE_US * tried * tried);
	}
}

struct error *client_query(struct client *client, const char *sql, struct buffer *answer)
{
	return post(client, "", &(struct buffer){ (char *)sql, strlen(sql) }, false, answer);
}

static struct buffer compress_rows(const struct buffer *rows)
{
	enum {
		GZIP_WINDOW = 15 + 16
	};
	z_stream stream = { .next_in = (const Bytef *)rows->text, .avail_in = rows->length };
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
		abort();
	stream.avail_out = deflateBound(&stream, rows->length);
	char *packed = xmalloc(stream.avail_out);
	stream.next_out = (Bytef *)packed;
	deflate(&stream, Z_FINISH);
	deflateEnd(&stream);
	return (struct buffer){ packed, stream.total_out };
}

struct error *client_insert(struct client *client, const char *table, struct buffer *rows)
{
	if (!rows->length)
		return NULL;
	AUTO(buffer_clear) struct buffer packed = compress_rows(rows);
	AUTO(free) char *query = xasprintf("&query=INSERT+INTO+%s+FORMAT+TabSeparated", table);
	rows->length = 0;
	return post(client, query, &packed, true, NULL);
}
