// Twin of kernels/mandelbrot.php: float arithmetic in nested loops with a data-dependent exit.
#include "drive.h"

static volatile int64_t WIDTH = 200, HEIGHT = 160, LIMIT = 200;

static int64_t escape_time(double cr, double ci, int64_t limit)
{
    double zr = 0.0, zi = 0.0;
    int64_t n;
    for (n = 0; n < limit; n++) {
        double zr2 = zr * zr, zi2 = zi * zi;
        if (zr2 + zi2 > 4.0) {
            break;
        }
        zi = 2.0 * zr * zi + ci;
        zr = zr2 - zi2 + cr;
    }
    return n;
}

static void iteration(char *checksum)
{
    int64_t width = WIDTH, height = HEIGHT, limit = LIMIT, inside = 0, hash = 0;
    for (int64_t y = 0; y < height; y++) {
        double ci = 2.4 * y / height - 1.2;
        for (int64_t x = 0; x < width; x++) {
            int64_t n = escape_time(3.0 * x / width - 2.1, ci, limit);
            if (n == limit) {
                inside++;
            }
            hash = mix(hash, n);
        }
    }
    snprintf(checksum, CHECKSUM_SIZE, "%" PRId64 ":%" PRId64, inside, hash);
}

int main(void)
{
    return drive(iteration);
}
