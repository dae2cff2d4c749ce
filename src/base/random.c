#include "base/random.h"

#include <math.h>

static void absorb(fsl_random *random, uint64_t word)
{
    random->state = fsl_random_bits(random) ^ word;
}

fsl_random fsl_random_for(uint64_t seed, const char *purpose, uint64_t index)
{
    fsl_random random = {seed};
    for (const char *letter = purpose; *letter; letter++)
        absorb(&random, (unsigned char)*letter);
    absorb(&random, 0);
    absorb(&random, index);
    absorb(&random, 0);
    return random;
}

double fsl_random_normal(fsl_random *random)
{
    /* Marsaglia's polar method. */
    for (;;) {
        double x = fsl_random_uniform(random, -1, 1);
        double y = fsl_random_uniform(random, -1, 1);
        double radius_squared = x * x + y * y;
        if (radius_squared > 0 && radius_squared < 1)
            return x * sqrt(-2 * log(radius_squared) / radius_squared);
    }
}
