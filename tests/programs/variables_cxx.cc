// variables.c, for what only C++ has.
#include <cstdio>
#include <string>
#include <string_view>
#include <unistd.h>
#include <vector>

#define KEEP(x) __asm__ volatile("" : : "r"(x) : "memory")

enum class Mode {
	Read,
	Write
};

struct Base {
	int id = 9;
};

struct Scanner : Base {
	long position = 0;
	void forget(const std::string &text, long &rounds);
};

__attribute__((noinline)) void Scanner::forget(const std::string &text, long &rounds)
{
	for (size_t j = 0; j < text.size();) {
		if (text[j] != ' ')
			j++;
		rounds++;
		KEEP(this);
	}
}

__attribute__((noinline)) static void hold(const std::string &text)
{
	std::string brief = "short", whole = text + text;
	std::string_view view = text;
	Mode mode = Mode::Write;
	Scanner scanner;
	std::vector<int> sizes = { 4, 5 };
	void *all[] = { &sizes, &brief, &whole, &view, &mode, &scanner };
	KEEP(all);
	sleep(1000);
	KEEP(&text);
}

int main(int argc, char **argv)
{
	std::string text = "longer than a short string";
	long rounds = 0;
	puts("ready");
	fflush(stdout);
	if (argv[1] == std::string("sleep"))
		hold(text);
	Scanner().forget(text, rounds);
}
