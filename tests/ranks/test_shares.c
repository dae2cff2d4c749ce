#include "ranks/machine.h"
#include "testing.h"

static void shares_cover_the_total_in_order_and_differ_by_at_most_one(void **state)
{
    (void)state;
    for (size_t total = 0; total < 20; total++)
        for (int ranks = 1; ranks < 9; ranks++) {
            size_t next = 0, largest = fsl_share_of(total, (fsl_rank){0, ranks}).count;
            for (int rank = 0; rank < ranks; rank++) {
                fsl_share_range share = fsl_share_of(total, (fsl_rank){rank, ranks});
                assert_int_equal(share.first, next);
                assert_true(share.count == largest || share.count + 1 == largest);
                assert_true(share.count <= fsl_share_of(total + 1, (fsl_rank){rank, ranks}).count);
                next += share.count;
            }
            assert_int_equal(next, total);
        }
    assert_int_equal(fsl_share_of(7, (fsl_rank){0}).count, 7);
}

static fsl_seat seat(int machine, int first_core, int cores)
{
    fsl_seat made = {.machine = machine};
    for (int core = first_core; core < first_core + cores; core++)
        CPU_SET(core, &made.cores);
    return made;
}

static void cores_are_shared_by_those_that_may_use_them(void **state)
{
    (void)state;
    /* Three unbound on 9 cores; two to a socket of 8 and one with a socket to itself; two on one core. */
    const fsl_seat seats[] = {seat(0, 0, 9), seat(1, 0, 8), seat(0, 0, 9), seat(1, 8, 8),
                              seat(0, 0, 9), seat(1, 0, 8), seat(6, 3, 1), seat(6, 3, 1)};
    const int cores[] = {3, 4, 3, 8, 3, 4, 1, 1}, places[] = {0, 0, 1, 1, 2, 2, 0, 1};
    for (int rank = 0; rank < (int)FSL_COUNT(seats); rank++) {
        fsl_rank process = {rank, FSL_COUNT(seats)}, place = fsl_place_on_machine(seats, process);
        assert_int_equal(fsl_fair_cores(seats, process), cores[rank]);
        assert_int_equal(place.rank, places[rank]);
        assert_int_equal(place.ranks, rank < 6 ? 3 : 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_cover_the_total_in_order_and_differ_by_at_most_one),
        cmocka_unit_test(cores_are_shared_by_those_that_may_use_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
