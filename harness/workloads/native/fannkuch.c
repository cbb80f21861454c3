// Twin of kernels/fannkuch.php: small int arrays, swaps, copies and short branchy loops.
#include "drive.h"

enum { MAX_SIZE = 16 };

typedef struct {
    int64_t checksum, max_flips;
} Result;

static volatile int64_t SIZES[] = {8, 7, 8, 6};

static Result fannkuch(int64_t n)
{
    int64_t perm[MAX_SIZE], counters[MAX_SIZE] = {0}, pancakes[MAX_SIZE], sign = 1, r = n;
    Result result = {0, 0};
    for (int64_t i = 0; i < n; i++) {
        perm[i] = i;
    }
    for (;;) {
        for (; r > 1; r--) {
            counters[r - 1] = r;
        }

        int64_t flips = 0, top;
        memcpy(pancakes, perm, n * sizeof *perm);
        while ((top = pancakes[0]) != 0) {
            for (int64_t i = 0, j = top; i < j; i++, j--) {
                int64_t tmp = pancakes[i];
                pancakes[i] = pancakes[j];
                pancakes[j] = tmp;
            }
            flips++;
        }
        if (flips > result.max_flips) {
            result.max_flips = flips;
        }
        result.checksum += sign * flips;
        sign = -sign;

        for (;;) {
            if (r == n) {
                return result;
            }
            int64_t first = perm[0];
            for (int64_t i = 0; i < r; i++) {
                perm[i] = perm[i + 1];
            }
            perm[r] = first;
            if (--counters[r] > 0) {
                break;
            }
            r++;
        }
    }
}

static void iteration(char *checksum)
{
    int64_t hash = 0, most = 0;
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++) {
        Result result = fannkuch(SIZES[i]);
        hash = mix(hash, result.checksum);
        most += result.max_flips;
    }
    snprintf(checksum, CHECKSUM_SIZE, "%" PRId64 ":%" PRId64, most, hash);
}

int main(void)
{
    return drive(iteration);
}
