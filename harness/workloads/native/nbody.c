// Twin of kernels/nbody.php: float fields of structures, compound assignment and sqrt.
#include "drive.h"
#include <math.h>

#define SOLAR_MASS (4 * M_PI * M_PI)

typedef struct {
    double x, y, z, vx, vy, vz, mass;
} Body;

static volatile int64_t BODIES = 5, STEPS = 20000;
static Body *initial;
static int64_t seed = 42;

static double random_unit(void)
{
    seed = next_seed(seed);
    return seed / 2147483648.0;
}

static void advance(Body *bodies, int64_t count, double dt)
{
    for (int64_t i = 0; i < count; i++) {
        Body *a = &bodies[i];
        for (int64_t j = i + 1; j < count; j++) {
            Body *b = &bodies[j];
            double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
            double squared = dx * dx + dy * dy + dz * dz;
            double magnitude = dt / (squared * sqrt(squared));
            a->vx -= dx * b->mass * magnitude;
            a->vy -= dy * b->mass * magnitude;
            a->vz -= dz * b->mass * magnitude;
            b->vx += dx * a->mass * magnitude;
            b->vy += dy * a->mass * magnitude;
            b->vz += dz * a->mass * magnitude;
        }
    }
    for (Body *body = bodies; body < bodies + count; body++) {
        body->x += dt * body->vx;
        body->y += dt * body->vy;
        body->z += dt * body->vz;
    }
}

static double energy(const Body *bodies, int64_t count)
{
    double total = 0.0;
    for (const Body *a = bodies; a < bodies + count; a++) {
        total += 0.5 * a->mass * (a->vx * a->vx + a->vy * a->vy + a->vz * a->vz);
        for (const Body *b = a + 1; b < bodies + count; b++) {
            double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
            total -= a->mass * b->mass / sqrt(dx * dx + dy * dy + dz * dz);
        }
    }
    return total;
}

static void iteration(char *checksum)
{
    int64_t count = BODIES, steps = STEPS;
    Body *bodies = allocate(count, sizeof *bodies);
    double px = 0.0, py = 0.0, pz = 0.0, spread = 0.0;
    memcpy(bodies, initial, count * sizeof *bodies);
    for (int64_t i = 0; i < count; i++) {
        px += bodies[i].vx * bodies[i].mass;
        py += bodies[i].vy * bodies[i].mass;
        pz += bodies[i].vz * bodies[i].mass;
    }
    bodies->vx = -px / bodies->mass;
    bodies->vy = -py / bodies->mass;
    bodies->vz = -pz / bodies->mass;
    for (int64_t i = 0; i < steps; i++) {
        advance(bodies, count, 0.01);
    }
    for (int64_t i = 0; i < count; i++) {
        spread += bodies[i].x + bodies[i].y + bodies[i].z;
    }
    snprintf(checksum, CHECKSUM_SIZE, "%.12f:%.9f", energy(bodies, count), spread);
    free(bodies);
}

int main(void)
{
    int64_t count = BODIES;
    initial = allocate(count, sizeof *initial);
    initial[0] = (Body) {.mass = SOLAR_MASS};
    for (int64_t i = 1; i < count; i++) {
        double radius = 5.0 * i + random_unit(), side = i % 2 ? 1.0 : -1.0;
        initial[i].x = side * radius;
        initial[i].y = random_unit() - 0.5;
        initial[i].z = random_unit() - 0.5;
        initial[i].vx = 0.1 * random_unit();
        initial[i].vy = side * sqrt(SOLAR_MASS / radius);
        initial[i].vz = 0.1 * random_unit();
        initial[i].mass = SOLAR_MASS * 0.001 * random_unit();
    }
    return drive(iteration);
}
