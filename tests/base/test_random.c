#include "testing.h"

#include <math.h>

#include "base/random.h"

enum { DRAWS = 100000 };

static uint64_t first_bits(uint64_t seed, const char *purpose, uint64_t index)
{
    fsl_random random = fsl_random_for(seed, purpose, index);
    return fsl_random_bits(&random);
}

TEST(each_part_of_a_name_gives_another_generator)
{
    uint64_t bits[] = {first_bits(0, "a", 0), first_bits(1, "a", 0), first_bits(0, "b", 0),
                       first_bits(0, "a", 1)};
    for (size_t i = 0; i < FSL_COUNT(bits); i++)
        for (size_t j = 0; j < i; j++)
            REQUIRE(bits[i] != bits[j], "generators %zu and %zu agree", i, j);
    assert_true(bits[0] == first_bits(0, "a", 0));
}

TEST(draws_below_a_bound_are_even)
{
    fsl_random random = fsl_random_for(1, "test", 0);
    int counts[10] = {0};
    for (int i = 0; i < DRAWS; i++)
        counts[fsl_random_below(&random, 10)]++;
    for (size_t i = 0; i < 10; i++) /* five standard deviations */
        assert_in_range(counts[i], 10000 - 475, 10000 + 475);
}

TEST(normal_draws_have_the_moments_of_a_normal)
{
    fsl_random random = fsl_random_for(2, "test", 0);
    double mean = 0, variance = 0, kurtosis = 0;
    for (int i = 0; i < DRAWS; i++) {
        double x = fsl_random_normal(&random);
        mean += x / DRAWS;
        variance += x * x / DRAWS;
        kurtosis += x * x * x * x / DRAWS;
    }
    REQUIRE(fabs(mean) < 0.016 && fabs(variance - 1) < 0.023 && fabs(kurtosis - 3) < 0.16, "%g %g %g", mean,
            variance, kurtosis);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_of_a_name_gives_another_generator),
        cmocka_unit_test(draws_below_a_bound_are_even),
        cmocka_unit_test(normal_draws_have_the_moments_of_a_normal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
