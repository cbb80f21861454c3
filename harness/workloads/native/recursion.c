// Twin of kernels/recursion.php: Fibonacci, Ackermann and Takeuchi recursion.
#include "drive.h"

static volatile int64_t FIB = 29, ACKERMANN[] = {3, 7}, TAK[] = {21, 14, 7};

// Without this gcc merges and removes most of the calls that the kernel is there to measure.
#define EVERY_CALL __attribute__((noipa, optimize("no-optimize-sibling-calls")))

EVERY_CALL static int64_t fib(int64_t n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

EVERY_CALL static int64_t ackermann(int64_t m, int64_t n)
{
    if (m == 0) {
        return n + 1;
    }
    if (n == 0) {
        return ackermann(m - 1, 1);
    }
    return ackermann(m - 1, ackermann(m, n - 1));
}

EVERY_CALL static int64_t tak(int64_t x, int64_t y, int64_t z)
{
    if (y >= x) {
        return z;
    }
    return tak(tak(x - 1, y, z), tak(y - 1, z, x), tak(z - 1, x, y));
}

static void iteration(char *checksum)
{
    snprintf(checksum, CHECKSUM_SIZE, "%" PRId64 ":%" PRId64 ":%" PRId64,
             fib(FIB), ackermann(ACKERMANN[0], ACKERMANN[1]), tak(TAK[0], TAK[1], TAK[2]));
}

int main(void)
{
    return drive(iteration);
}
