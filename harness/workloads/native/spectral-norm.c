// Twin of kernels/spectral-norm.php: a tiny function, int-to-float conversion, division and float arrays.
#include "drive.h"
#include <math.h>

static volatile int64_t SIZE = 190, ROUNDS = 10;

static double entry(int64_t i, int64_t j)
{
    return 1.0 / (((i + j) * (i + j + 1) >> 1) + i + 1);
}

static void multiply(const double *vector, double *result, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        double sum = 0.0;
        for (int64_t j = 0; j < n; j++) {
            sum += entry(i, j) * vector[j];
        }
        result[i] = sum;
    }
}

static void multiply_transposed(const double *vector, double *result, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        double sum = 0.0;
        for (int64_t j = 0; j < n; j++) {
            sum += entry(j, i) * vector[j];
        }
        result[i] = sum;
    }
}

static void iteration(char *checksum)
{
    int64_t n = SIZE, rounds = ROUNDS;
    double *u = allocate(3 * n, sizeof *u), *v = u + n, *between = v + n, uv = 0.0, vv = 0.0;
    for (int64_t i = 0; i < n; i++) {
        u[i] = 1.0;
    }
    for (int64_t round = 0; round < rounds; round++) {
        multiply(u, between, n);
        multiply_transposed(between, v, n);
        multiply(v, between, n);
        multiply_transposed(between, u, n);
    }
    for (int64_t i = 0; i < n; i++) {
        uv += u[i] * v[i];
        vv += v[i] * v[i];
    }
    snprintf(checksum, CHECKSUM_SIZE, "%.14f", sqrt(uv / vv));
    free(u);
}

int main(void)
{
    return drive(iteration);
}
