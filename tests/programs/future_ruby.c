// Exports what a Ruby of an unknown version would.
#include <stdio.h>
#include <unistd.h>

const int ruby_api_version[] = { 9, 1, 0 };

void ruby_vm_at_exit(void);
void ruby_vm_at_exit(void)
{
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	pause();
}
