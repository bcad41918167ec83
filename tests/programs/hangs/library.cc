// Hangs and their look-alikes in C++'s library.
#include "scenario.h"
#include <condition_variable>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <thread>

static std::mutex savings, checking;
static pthread_barrier_t both_hold_one;

FRAME static void transfer(std::mutex *from, std::mutex *to)
{
	std::lock_guard<std::mutex> first(*from);
	pthread_barrier_wait(&both_hold_one);
	std::lock_guard<std::mutex> second(*to);
}

static void cross_mutexes()
{
	pthread_barrier_init(&both_hold_one, nullptr, 2);
	std::thread other(transfer, &savings, &checking);
	transfer(&checking, &savings);
	other.join();
}

static std::shared_mutex rates;

FRAME static void read_rates()
{
	std::shared_lock<std::shared_mutex> shared(rates);
}

static void behind_writer()
{
	std::unique_lock<std::shared_mutex> exclusive(rates);
	spawn(read_rates);
	rest();
}

FRAME static void use_settings()
{
	static const int settings = (rest(), released);
	sink = settings;
}

static void behind_initialiser()
{
	spawn(use_settings);
	use_settings();
}

FRAME static void parse()
{
	if (!released)
		throw std::runtime_error("again");
}

FRAME static void retry_parse()
{
	while (!released)
		try {
			parse();
		} catch (const std::exception &) {
			sink = 0;
		}
}

FRAME static void refuse()
{
	burn(10000000);
	parse();
}

// No request ever returns.
static void throwing_requests()
{
	for (; !released; usleep(5000))
		try {
			refuse();
		} catch (const std::exception &) {
			sink++;
		}
}

static void idle_waits()
{
	static std::condition_variable filled;
	std::promise<int> stop;
	std::thread([&stop] { stop.set_value(pause()); }).detach();
	std::thread worker([] {
		std::unique_lock<std::mutex> held(savings);
		filled.wait(held, [] { return released != 0; });
	});
	sink = stop.get_future().get();
	worker.join();
}

MAIN(SCENARIO(cross_mutexes), SCENARIO(behind_writer), SCENARIO(behind_initialiser),
     SCENARIO(retry_parse), SCENARIO(throwing_requests), SCENARIO(idle_waits))
