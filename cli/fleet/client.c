#include "cli/fleet/client.h"
#include "cli/formats/gzip.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/inifile.h"
#include "common/sizes.h"
#include "common/text.h"
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <zlib.h>

enum {
	ATTEMPTS = 3,
	FIRST_PAUSE_US = 500000,
	LONGEST_REASON = 400,
	LONGEST_CREDENTIALS = 64 << 10,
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

// The file may be a pipe from a password manager. Nothing in it is repeated in a message.
static struct error *read_credentials(struct client *client, const char *path)
{
	AUTO(free) char *text = NULL;
	FILE *file = fopen(path, "re");
	if (!file)
		return error_errno(errno, "cannot read the credentials in %s", path);
	struct error *err = file_read_stream(file, LONGEST_CREDENTIALS, &text);
	fclose(file);
	if (err)
		return error_wrap(err, "cannot read the credentials in %s", path);
	char *user, *password;
	if (!ini_first_pair(text, &user, &password))
		return error_remedy(error_new("%s holds no credentials", path),
				    "Its first line must be USER:PASSWORD.");
	curl.easy_setopt(client->handle, CURLOPT_USERNAME, user);
	curl.easy_setopt(client->handle, CURLOPT_PASSWORD, password);
	return NULL;
}

static size_t receive(char *bytes, size_t size, size_t count, void *answer)
{
	buffer_add(answer, bytes, size * count);
	return size * count;
}

struct error *client_open(const char *url, const char *credentials, struct client **out)
{
	// The URL is never repeated here, since what is wrong with it may be a password.
	if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
		return error_remedy(error_usage("the URL must begin with http:// or https://"),
				    "Give ClickHouse's HTTP interface, such as http://db:8123.");
	if (strchr(url, '@') || strcasestr(url, "password") || strstr(url, "user="))
		return error_remedy(
			error_usage("the URL must not contain credentials, which `ps` would show"),
			"Put USER:PASSWORD in a file and give --credentials FILE, or set "
			"PMP_FLEET_USER and PMP_FLEET_PASSWORD.");

	void *library = dlopen("libcurl.so.4", RTLD_NOW);
	library = library ? library : dlopen("libcurl-gnutls.so.4", RTLD_NOW);
#define FIND(name) (curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name))
	if (!library || !FIND(easy_init) || !FIND(easy_setopt) || !FIND(easy_perform) ||
	    !FIND(easy_getinfo) || !FIND(easy_cleanup))
		return error_remedy(error_new("cannot load libcurl"),
				    "Install it: apt install libcurl4");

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

	const char *user = getenv("PMP_FLEET_USER"), *password = getenv("PMP_FLEET_PASSWORD");
	if (user || password) {
		curl.easy_setopt(handle, CURLOPT_USERNAME, user ? user : "default");
		curl.easy_setopt(handle, CURLOPT_PASSWORD, password ? password : "");
	}
	const char *path = credentials ? credentials : getenv("PMP_FLEET_CREDENTIALS");
	struct error *err = path && *path ? read_credentials(client, path) : NULL;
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
		DUPLICATE_ALIAS = 179,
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
	if (status == 401 || status == 403 || code == READONLY || code == ACCESS_DENIED) {
		err->code = EACCES;
		return error_remedy(err, "Give a user that may do this: --credentials FILE, or "
					 "PMP_FLEET_USER and PMP_FLEET_PASSWORD.");
	}
	if (code == UNKNOWN_TABLE) {
		err->code = ENOENT;
		return error_remedy(err,
				    "Nothing has been pushed there yet: see `pmp push --help`.");
	}
	if (code == DUPLICATE_ALIAS)
		err->code = ENOTSUP;
	if (status == 429 || (status >= 500 && !code))
		err->code = EAGAIN;
	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		if (code == passing[i])
			err->code = EAGAIN;
	return err;
}

static struct error *post(struct client *client, const char *parameters, const struct buffer *body,
			  bool compressed, struct buffer *answer)
{
	AUTO(buffer_clear) struct buffer ignored = { 0 };
	// Without the wait a query can fail after its status is sent. It is no setting, which a
	// user with readonly=1 could not change.
	AUTO(free)
	char *url = xasprintf("%s%cwait_end_of_query=1%s", client->url,
			      strchr(client->url, '?') ? '&' : '?', parameters);
	struct curl_slist encoding = { "Content-Encoding: gzip" };
	struct curl_slist headers = { "Expect:", compressed ? &encoding : NULL };
	curl.easy_setopt(client->handle, CURLOPT_URL, url);
	curl.easy_setopt(client->handle, CURLOPT_HTTPHEADER, &headers);
	curl.easy_setopt(client->handle, CURLOPT_POSTFIELDS, body->text);
	curl.easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
	answer = answer ? answer : &ignored;
	curl.easy_setopt(client->handle, CURLOPT_WRITEDATA, answer);
	for (int tried = 1;; tried++) {
		long status = 0;
		answer->length = 0;
		buffer_add(answer, "", 0);
		CURLcode result = curl.easy_perform(client->handle);
		curl.easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
		if (!result && status == 200)
			return NULL;
		struct error *err = result ? transport_error(client, result)
					   : server_error(status, answer->text);
		if (err->code != EAGAIN || tried == ATTEMPTS)
			return error_wrap(err, "%s", client->url);
		error_free(err);
		usleep(FIRST_PAUSE_US * tried * tried);
	}
}

struct error *client_query(struct client *client, struct buffer *answer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(free) char *sql = xvasprintf(format, args);
	va_end(args);
	struct buffer body = { sql, strlen(sql) };
	struct error *err = post(client, "", &body, false, answer);
	if (!err || err->code != ENOTSUP)
		return err;
	// The new analyzer of early 24.3 to 24.5 takes an ARRAY JOIN's alias on a cluster for a
	// duplicate. Older servers would refuse this setting, so it is not always sent.
	error_free(err);
	err = post(client, "&allow_experimental_analyzer=0", &body, false, answer);
	return error_remedy(err, "Upgrade ClickHouse, or set allow_experimental_analyzer to 0 in "
				 "this user's profile.");
}

struct error *client_insert(struct client *client, const char *table, struct buffer *rows)
{
	if (!rows->length)
		return NULL;
	AUTO(buffer_clear) struct buffer packed = { 0 };
	packed.text = gzip_compress(rows->text, rows->length, Z_BEST_SPEED, &packed.length);
	rows->length = 0;
	// Otherwise an insert succeeds while a shard is down.
	AUTO(free)
	char *query = xasprintf(
		"&insert_distributed_sync=1&query=INSERT+INTO+%s+FORMAT+TabSeparated", table);
	return post(client, query, &packed, true, NULL);
}
