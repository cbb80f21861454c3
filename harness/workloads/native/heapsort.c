// Twin of kernels/heapsort.php: an int array sorted in place, with unpredictable comparisons and swaps.
#include "drive.h"

static volatile int64_t SIZE = 58000;
static int64_t *input;

static void sift_down(int64_t *heap, int64_t root, int64_t end)
{
    int64_t value = heap[root], child;
    while ((child = 2 * root + 1) < end) {
        if (child + 1 < end && heap[child] < heap[child + 1]) {
            child++;
        }
        if (value >= heap[child]) {
            break;
        }
        heap[root] = heap[child];
        root = child;
    }
    heap[root] = value;
}

static void heap_sort(int64_t *items, int64_t count)
{
    for (int64_t i = count / 2 - 1; i >= 0; i--) {
        sift_down(items, i, count);
    }
    for (int64_t end = count - 1; end > 0; end--) {
        int64_t largest = items[0];
        items[0] = items[end];
        items[end] = largest;
        sift_down(items, 0, end);
    }
}

static void iteration(char *checksum)
{
    int64_t count = SIZE, hash = 0;
    int64_t *items = allocate(count, sizeof *items);
    memcpy(items, input, count * sizeof *items);
    heap_sort(items, count);
    for (int64_t i = 0; i < count; i++) {
        hash = mix(hash, items[i]);
    }
    snprintf(checksum, CHECKSUM_SIZE, "%" PRId64 ":%" PRId64, items[0], hash);
    free(items);
}

int main(void)
{
    int64_t count = SIZE, seed = 1;
    input = allocate(count, sizeof *input);
    for (int64_t i = 0; i < count; i++) {
        seed = next_seed(seed);
        input[i] = seed >> 8;
    }
    return drive(iteration);
}
