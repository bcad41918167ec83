// The native method of java/Mutexes.java: mutexes in a file, which processes share.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void Java_Mutexes_lock(void *env, void *class, int index, int is_new);

void Java_Mutexes_lock(void *env, void *class, int index, int is_new)
{
	size_t size = 2 * sizeof(pthread_mutex_t);
	int fd = open("mutexes", O_RDWR | O_CREAT, 0600);
	if (fd < 0 || ftruncate(fd, (off_t)size))
		abort();
	pthread_mutex_t *mutexes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	pthread_mutexattr_t shared;
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	if (is_new)
		pthread_mutex_init(&mutexes[index], &shared);
	pthread_mutex_lock(&mutexes[index]);
}
