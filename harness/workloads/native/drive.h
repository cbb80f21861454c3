// What drive.php does, for the C twins: runs JITLAB_WARMUP and then JITLAB_ITERATIONS iterations, prints the checksum,
// and gives each iteration's nanoseconds on stderr. Build with: cc -O2 -ffp-contract=off NAME.c -o NAME -lm
#ifndef DRIVE_H
#define DRIVE_H

#include <inttypes.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CHECKSUM_SIZE = 128 };

static inline void *allocate(size_t count, size_t size)
{
    void *memory = malloc(count * size);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static inline int64_t next_seed(int64_t seed)
{
    return (seed * 1103515245 + 12345) & 0x7FFFFFFF;
}

static inline int64_t mix(int64_t hash, int64_t value)
{
    return (hash * 31 + value) & 0xFFFFFFFF;
}

static inline int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t) now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int count_from(const char *variable)
{
    return getenv(variable) ? atoi(getenv(variable)) : 0;
}

static int drive(void (*iteration)(char *checksum))
{
    // The volatile pointer keeps the work between the two clock readings.
    void (*volatile run)(char *) = iteration;
    int iterations = count_from("JITLAB_WARMUP") + count_from("JITLAB_ITERATIONS");
    if (iterations < 1) {
        fputs("set JITLAB_ITERATIONS\n", stderr);
        return 2;
    }
    char first[CHECKSUM_SIZE] = "", checksum[CHECKSUM_SIZE];
    int64_t *times = allocate(iterations, sizeof *times);
    for (int i = 0; i < iterations; i++) {
        int64_t start = nanoseconds();
        run(checksum);
        times[i] = nanoseconds() - start;
        if (i == 0) {
            strcpy(first, checksum);
        } else if (strcmp(checksum, first) != 0) {
            fprintf(stderr, "iteration %d gave %s, the first gave %s\n", i, checksum, first);
            free(times);
            return 1;
        }
    }
    puts(first);
    fputs("jitlab-times", stderr);
    for (int i = 0; i < iterations; i++) {
        fprintf(stderr, " %" PRId64, times[i]);
    }
    fputs("\n", stderr);
    free(times);
    return 0;
}

#endif
