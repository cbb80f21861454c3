// Twin of kernels/sieve.php: strided writes to and a scan of one large array of booleans (a byte each).
#include "drive.h"
#include <stdbool.h>

static volatile int64_t BASE = 100000, ROUNDS = 12;

static int64_t primes_up_to(int64_t limit, int64_t *primes)
{
    bool *is_prime = allocate(limit + 1, sizeof *is_prime);
    int64_t count = 0;
    for (int64_t i = 0; i <= limit; i++) {
        is_prime[i] = true;
    }
    for (int64_t i = 2; i * i <= limit; i++) {
        if (is_prime[i]) {
            for (int64_t j = i * i; j <= limit; j += i) {
                is_prime[j] = false;
            }
        }
    }
    for (int64_t i = 2; i <= limit; i++) {
        if (is_prime[i]) {
            primes[count++] = i;
        }
    }
    free(is_prime);
    return count;
}

static void iteration(char *checksum)
{
    int64_t base = BASE, rounds = ROUNDS, count = 0, hash = 0;
    for (int64_t round = 0; round < rounds; round++) {
        int64_t limit = base + 1000 * round;
        int64_t *primes = allocate(limit / 2 + 1, sizeof *primes);
        int64_t found = primes_up_to(limit, primes);
        count += found;
        for (int64_t i = 0; i < found; i++) {
            hash = mix(hash, primes[i]);
        }
        free(primes);
    }
    snprintf(checksum, CHECKSUM_SIZE, "%" PRId64 ":%" PRId64, count, hash);
}

int main(void)
{
    return drive(iteration);
}
