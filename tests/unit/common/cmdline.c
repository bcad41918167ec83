#include "common/cmdline.h"
#include "common/selector.h"
#include "common/text.h"
#include "tests/unit/unit.h"
#include <stdio.h>

// Each '|' becomes `separator`.
static char *reduce(const char *line, char separator)
{
	AUTO(free) char *copy = xstrdup(line);
	for (char *at = copy; (at = strchr(at, '|'));)
		*at++ = separator;
	return cmdline_reduce(copy, strlen(line));
}

static void names_are_kept_and_values_dropped(void **state)
{
	static const char *const cases[][2] = {
		{ "mysql|-uroot|-pSECRET|shop", "mysql -u*** -p***" },
		{ "mysql|-psecret", "mysql -p***" },
		{ "mysql|-pc2VjcmV0=", "mysql -p***" },
		{ "mysqldump|--password=SECRET|--all-databases",
		  "mysqldump --password=*** --all-databases" },
		{ "redis-cli|-a|SECRET|monitor", "redis-cli -a *** monitor" },
		{ "redis-cli|AUTH|master", "redis-cli ***" },
		{ "redis-server|/etc/redis.conf|requirepass|a:1b", "redis-server ***" },
		{ "echo|secret", "echo ***" },
		{ "curl|https://u:p@h/?k=v", "curl ***" },
		{ "curl|-H|Authorization: Bearer SECRET|-u|u:SECRET|h", "curl -H *** -u ***" },
		{ "psql|postgresql://u:SECRET@db/shop", "psql ***" },
		{ "scp|user:SECRET@host|.", "scp ***" },
		{ "sshpass|-p|SECRET|ssh|host", "sshpass -p ***" },
		{ "openssl|enc|-pass|pass:SECRET", "openssl *** -p***" },
		{ "vault|login|-token=SECRET", "vault *** -token=***" },
		{ "app|--key|--Zm9vYmFy_x", "app --key ***" },
		{ "app|--key|-----BEGIN", "app --key ***" },
		{ "app|--pin|-1234", "app --pin ***" },
		{ "app|--|--secret|-s", "app -- ***" },
		{ "./shopd|serve|--port|8080|-v", "./shopd serve --port *** -v" },
		{ "/usr/bin/prometheus|--config.file=/etc/p.yml",
		  "/usr/bin/prometheus --config.file=***" },
		{ "git|push|https://u:SECRET@h/r", "git push ***" },
		{ "docker|login|-p|SECRET", "docker login -p ***" },
		{ "sh|-c|mysql --secret x.sh", "sh -c ***" },
		{ "/bin/bash|-lc|echo secret|name", "/bin/bash -lc ***" },
		{ "bash|-s|secret", "bash -s ***" },
		{ "-bash", "-bash" },
		{ "/bin/sh|-e|/etc/cron.daily/backup|secret",
		  "/bin/sh -e /etc/cron.daily/backup ***" },
		{ "python3|-c|connect('x') --secret a.py", "python3 -c ***" },
		{ "python3|-uc|secret", "python3 -uc ***" },
		{ "python3|-|secret", "python3 - ***" },
		{ "python3.11|-u|/srv/app.py|secret|--token=x",
		  "python3.11 -u /srv/app.py *** --token=***" },
		{ "python|-m|http.server|8000", "python -m http.server ***" },
		{ "python|-m|celery|-A|shop|worker|-b|amqp://u:p@h",
		  "python -m celery -A *** worker -b ***" },
		{ "python|manage.py|rqworker|secret", "python manage.py rqworker ***" },
		{ "python3|/usr/bin/gunicorn|-w|4|shop.wsgi:application",
		  "python3 /usr/bin/gunicorn -w *** shop.wsgi:application" },
		{ "node|-e|secret", "node -e ***" },
		{ "node|--eval=secret a.js", "node --eval=***" },
		{ "node|--inspect|server.js|secret", "node --inspect server.js ***" },
		{ "node|--inspect|main|secret", "node --inspect ***" },
		{ "node|--max-old-space-size=512|dist/main.js",
		  "node --max-old-space-size=*** dist/main.js" },
		{ "perl|-ne|secret", "perl -ne ***" },
		{ "ruby|bin/rails|server|-p|3000", "ruby bin/rails server -p ***" },
		{ "rake|login[SECRET]|secret", "rake ***" },
		{ "php|-r|secret", "php -r ***" },
		{ "php|artisan|queue:work", "php artisan queue:work" },
		{ "java|-Xmx4g|-XX:+UseG1GC|-Ddb.password=SECRET|-jar|shop.jar|secret",
		  "java -Xmx4g -XX:+UseG1GC -Ddb.password=*** -jar shop.jar ***" },
		{ "java|-javaagent:/a.jar=key=SECRET|-cp|a.jar:b.jar|org.shop.Main|secret",
		  "java -javaagent:*** -cp *** org.shop.Main ***" },
		{ "mvn|-Dtoken=SECRET|install", "mvn -Dtoken=*** install" },
		{ "sudo|-E|backup|secret", "sudo -E ***" },
		{ "curl|hooks.example.com/SECRET/post.php", "curl ***" },
		{ "sed|/usr/bin/SECRET/d", "sed ***" },
		{ "grep|SECRET.sh", "grep ***" },
		{ "bash|-xce|SECRET.sh", "bash -x***" },
		{ "python3|-IBc|import a.py --secret", "python3 -I***" },
		{ "java|-Dpassword:SECRET|-jar|a.jar", "java -Dpassword:*** -jar a.jar" },
		{ "java|-agentlib:probe:SECRET|-jar|a.jar", "java -agentlib:*** -jar a.jar" },
		{ "tini|--|node|app.js", "tini -- node app.js" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_new_string(reduce(cases[i][0], '\0'), cases[i][1]);
		assert_new_string(reduce(cases[i][0], ' '), cases[i][1]);
		assert_new_string(reduce(cases[i][1], ' '), cases[i][1]);
	}
}

static void only_separate_arguments_prove_where_a_value_ends(void **state)
{
	assert_new_string(reduce("java|-cp|.|Main", '\0'), "java -cp *** Main");
	assert_new_string(reduce("java|-Dpass=two words|Main", '\0'), "java -Dpass=*** Main");
	assert_new_string(reduce("java|-Dpass=two words|Main", ' '), "java -Dpass=***");
	assert_new_string(reduce("env|PASS=two words|python|job|x", '\0'),
			  "env *** python job ***");
	assert_new_string(reduce("env|PASS=two words|job", ' '), "env ***");
	assert_new_string(reduce("sudo|-u||job|secret", '\0'), "sudo -u *** job ***");
}

static void the_titles_of_servers_are_kept(void **state)
{
	static const char *const titles[] = {
		"postgres: checkpointer",
		"postgres: 15/main: alice shop 10.0.0.7(51234) idle in transaction",
		"postgres: alice shop [local] UPDATE waiting",
		"postgres: walsender repl ::1(5432) streaming 0/3000148",
		"nginx: worker process is shutting down",
		"php-fpm: pool www",
		"php-fpm: master process (/etc/php/8.2/fpm/php-fpm.conf)",
		"sshd: alice@pts/0",
		"sshd: alice [priv]",
		"gunicorn: worker [shop.wsgi:application]",
		"puma 6.4.0 (tcp://0.0.0.0:3000) [shop]",
		"puma: cluster worker 0: 812 [shop]",
		"redis-server *:6379",
		"/usr/bin/redis-server 127.0.0.1:6379 [cluster]",
		"sidekiq 7.2.0 shop [3 of 5 busy]",
		"(sd-pam)",
	};
	for (size_t i = 0; i < ARRAY_SIZE(titles); i++) {
		AUTO(free) char *padded = xasprintf("%s  |||", titles[i]);
		assert_new_string(reduce(padded, '\0'), titles[i]);
	}
}

static void arguments_within_a_title_are_dropped(void **state)
{
	static const char *const cases[][2] = {
		{ "nginx: master process /usr/sbin/nginx -g env KEY=x; secret",
		  "nginx: master process /usr/sbin/nginx -g ***" },
		{ "puma 6.4.0 (ssl://0.0.0.0:9292?keystore-pass=x) [shop]",
		  "puma 6.4.0 *** [shop]" },
		{ "gunicorn: worker [shop:create('a secret word')]", "gunicorn: worker ***" },
		{ "shopd: worker for token secret", "shopd: worker ***" },
		{ "php-fpm: pool www|secret", "php-fpm: pool www ***" },
		{ "user:secret@host", "***" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_new_string(reduce(cases[i][0], '\0'), cases[i][1]);
}

static void a_pattern_still_selects_the_line_that_it_selected(void **state)
{
	static const char line[] = "worker --queue=mail";
	struct selectors all = { 0 };
	assert_ok(selectors_add(&all, SELECT_MATCH, "queue=mail"));
	assert_ok(selectors_add(&all, SELECT_MATCH, "^worker"));
	assert_ok(selectors_add(&all, SELECT_MATCH, "queue=print"));
	AUTO(free) char *reduced = selectors_reduce_command(&all, line, strlen(line));
	AUTO(free)
	char *expected = xasprintf("worker --queue=*** %s", cmdline_tag("queue=mail").text);
	assert_string_equal(reduced, expected);
	assert_new_string(reduce(reduced, ' '), expected);
	for (size_t i = 0; i < all.count; i++)
		assert_int_equal(
			selector_matches(&all.items[i], &(struct selectable){ .command = reduced }),
			i < 2);
	selectors_clear(&all);
}

#define PICK(array) (array)[nrand48(seed) % ARRAY_SIZE(array)]

static void no_value_survives_wherever_it_is_put(void **state)
{
	static const char *const programs[] = { "mysql",    "python3|a.py", "java|-jar|a.jar",
						"sh|-c",    "node|-e",      "env|A=1|curl",
						"git|push", "redis-server" };
	static const char *const others[] = { "-v", "--verbose", "--",     "-",   "", "serve", "-m",
					      "-c", "--port=1",  "python", "-jar" };
	static const char *const places[][2] = {
		{ "", "" },
		{ "-p", "" },
		{ "-a|", "" },
		{ "--token=", "" },
		{ "--token|", "" },
		{ "-Dkey=", "" },
		{ "user:", "@host" },
		{ "KEY=", "" },
		{ "--pass=two ", "" },
		{ "https://h/?k=", "&x" },
	};
	static const char *const alphabets[] = { "abcdefghijklmnopqrstuvwxyz", "0123456789abcdef",
						 "ABCDEFGHabcdefgh0123456789+/_",
						 "ab12!$%&'()*:;<" };
	unsigned short seed[3] = { 1, 2, 3 };
	for (int round = 0; round < 5000; round++) {
		const char *alphabet = PICK(alphabets), *const *place = PICK(places);
		char secret[13] = "";
		for (size_t i = 0; i + 1 < sizeof secret; i++)
			secret[i] = alphabet[nrand48(seed) % strlen(alphabet)];
		const char *program = PICK(programs), *first = PICK(others), *second = PICK(others);
		AUTO(free)
		char *line = xasprintf("%s|%s|%s|%s%s%s|%s", program, first, second, place[0],
				       secret, place[1], PICK(others));
		AUTO(free) char *reduced = reduce(line, round % 2 ? ' ' : '\0');
		if (strstr(reduced, secret + 6))
			fail_msg("'%s' became '%s'", line, reduced);
		assert_new_string(reduce(reduced, ' '), reduced);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_kept_and_values_dropped),
		cmocka_unit_test(only_separate_arguments_prove_where_a_value_ends),
		cmocka_unit_test(the_titles_of_servers_are_kept),
		cmocka_unit_test(arguments_within_a_title_are_dropped),
		cmocka_unit_test(a_pattern_still_selects_the_line_that_it_selected),
		cmocka_unit_test(no_value_survives_wherever_it_is_put),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
