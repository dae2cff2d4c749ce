#include "testing.h"

#include "base/random.h"
#include "plan/place.h"

enum { SPANS = 40, DURATION = 30 };

TEST(live_spans_never_share_bytes_and_pack_near_the_bound)
{
    double waste = 0;
    for (unsigned seed = 0; seed < 300; seed++) {
        fsl_error err;
        fsl_span s[SPANS];
        fsl_random random = fsl_random_for(seed, "spans", 0);
        size_t live[DURATION] = {0}, changes[DURATION + 1], most = 0, bytes;
        for (fsl_span *span = s; span < s + SPANS; span++) {
            *span = (fsl_span){.first = (int)fsl_random_below(&random, DURATION)};
            span->last = span->first + (int)fsl_random_below(&random, (uint64_t)(DURATION - span->first));
            span->bytes = FSL_ALIGNMENT * (1 + fsl_random_below(&random, 50));
            for (int time = span->first; time <= span->last; time++) {
                live[time] += span->bytes;
                most = FSL_MAX(most, live[time]);
            }
        }
        int when;
        assert_int_equal(fsl_most_live(s, SPANS, changes, DURATION, &when), most);
        assert_int_equal(live[when], most);
        REQUIRE_OK(fsl_place(s, SPANS, most, &bytes, &err));
        for (int i = 0; i < SPANS; i++) {
            REQUIRE(s[i].offset % FSL_ALIGNMENT == 0 && s[i].offset + s[i].bytes <= bytes, "seed %u: span %d",
                    seed, i);
            for (int j = 0; j < i; j++) {
                bool same_time = s[i].first <= s[j].last && s[j].first <= s[i].last;
                bool same_place =
                    s[i].offset < s[j].offset + s[j].bytes && s[j].offset < s[i].offset + s[i].bytes;
                REQUIRE(!(same_time && same_place), "seed %u: spans %d and %d collide", seed, i, j);
            }
        }
        waste += ((double)bytes / (double)most - 1) / 300;
    }
    REQUIRE(waste <= 0.03, "%.3f is wasted on average", waste);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_spans_never_share_bytes_and_pack_near_the_bound)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
