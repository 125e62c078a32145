// Preloaded into a process, this gives it the wall clock and the routes of a `Host`.
//
// It makes system calls itself, because allocators read the clock before dlsym can be used.

#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

// The file that host.rs writes while the process runs.
struct host {
    int64_t seconds_ahead;
    // For each port, the one to connect to instead, or 0.
    uint16_t detours[65536];
};

static const volatile struct host *host;

__attribute__((constructor)) static void attach(void) {
    const char *path = getenv("TEST_HOST_FILE");
    int file = path ? open(path, O_RDONLY) : -1;
    void *mapped = mmap(NULL, sizeof *host, PROT_READ, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED) abort();
    close(file);
    host = mapped;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && host && clock == CLOCK_REALTIME) now->tv_sec += host->seconds_ahead;
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    int result = (int)syscall(SYS_gettimeofday, now, zone);
    if (result == 0 && host) now->tv_sec += host->seconds_ahead;
    return result;
}

time_t time(time_t *out) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out) *out = now.tv_sec;
    return now.tv_sec;
}

int connect(int socket, __CONST_SOCKADDR_ARG to, socklen_t length) {
    const struct sockaddr *address = to.__sockaddr__;
    struct sockaddr_in detour;
    if (host && address->sa_family == AF_INET) {
        detour = *to.__sockaddr_in__;
        uint16_t port = host->detours[ntohs(detour.sin_port)];
        if (port) detour.sin_port = htons(port);
        address = (const struct sockaddr *)&detour;
    }
    return (int)syscall(SYS_connect, socket, address, length);
}
