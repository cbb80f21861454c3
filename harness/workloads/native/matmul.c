// Twin of kernels/matmul.php: two-level indexing of float matrices kept as arrays of rows.
#include "drive.h"

static volatile int64_t SIZE = 110;
static double **first, **second;

static double **new_matrix(int64_t n)
{
    double **matrix = allocate(n, sizeof *matrix);
    for (int64_t i = 0; i < n; i++) {
        matrix[i] = allocate(n, sizeof **matrix);
    }
    return matrix;
}

static void free_matrix(double **matrix, int64_t n)
{
    for (int64_t i = 0; i < n; i++) {
        free(matrix[i]);
    }
    free(matrix);
}

static double **random_matrix(int64_t n, int64_t *seed)
{
    double **matrix = new_matrix(n);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            *seed = next_seed(*seed);
            matrix[i][j] = *seed / 2147483648.0 - 0.5;
        }
    }
    return matrix;
}

static double **multiply(double **a, double **b, int64_t n)
{
    double **product = new_matrix(n);
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            double sum = 0.0;
            for (int64_t k = 0; k < n; k++) {
                sum += a[i][k] * b[k][j];
            }
            product[i][j] = sum;
        }
    }
    return product;
}

static void iteration(char *checksum)
{
    int64_t n = SIZE;
    double **partial = multiply(first, second, n), **product = multiply(partial, first, n), total = 0.0;
    for (int64_t i = 0; i < n; i++) {
        for (int64_t j = 0; j < n; j++) {
            total += product[i][j] * (1 + (i + 2 * j) % 7);
        }
    }
    snprintf(checksum, CHECKSUM_SIZE, "%.9f", total);
    free_matrix(partial, n);
    free_matrix(product, n);
}

int main(void)
{
    int64_t seed = 7;
    first = random_matrix(SIZE, &seed);
    second = random_matrix(SIZE, &seed);
    return drive(iteration);
}
