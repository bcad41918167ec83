// Two threads in a deadlock.
#include <cstdio>
#include <mutex>
#include <thread>
#include <unistd.h>

std::mutex checking, savings;

void transfer(std::mutex *from, std::mutex *to)
{
	std::lock_guard<std::mutex> first(*from);
	usleep(300000);
	std::lock_guard<std::mutex> second(*to);
}

int main()
{
	std::thread deposit(transfer, &checking, &savings), withdraw(transfer, &savings, &checking);
	puts("ready");
	fflush(stdout);
	deposit.join();
}
