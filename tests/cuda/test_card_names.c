/* The names that `--gpu` takes, and its advice for a card that it does not know. */
#include <string.h>

#include "backend/open.h"
#include "testing.h"

static bool open_card(fsl_backend **out, const char *card, fsl_error *err)
{
    return fsl_backend_open(out, &(fsl_backend_options){.described_card = card, .threads = 1}, err);
}

TEST(a_card_is_found_as_nvidia_smi_prints_it_or_as_people_type_it)
{
    static const struct {
        const char *typed, *name;
        double gib; /* as it is sold */
    } cards[] = {
        {"4090", "rtx4090", 24},
        {"RTX 4090", "rtx4090", 24},
        {"rtx-4090", "rtx4090", 24},
        {"RTX4090 24G", "rtx4090", 24},
        {"NVIDIA GeForce RTX 4090", "rtx4090", 24},
        {"GeForce RTX 2070", "rtx2070", 8},
        {"2080Ti", "rtx2080ti", 11},
        {"NVIDIA GeForce RTX 3060", "rtx3060", 12},
        {"3060 8GB", "rtx3060-8gb", 8},
        {"NVIDIA GeForce RTX 4060 Ti", "rtx4060ti", 8},
        {"4060 ti 16 GB", "rtx4060ti-16gb", 16},
        {"NVIDIA GeForce RTX 4070 Ti SUPER", "rtx4070tisuper", 16},
        {"NVIDIA GeForce RTX 5090", "rtx5090", 32},
        {"Tesla T4", "t4", 16},
        {"NVIDIA L4", "l4", 24},
        {"NVIDIA L40S", "l40s", 48},
        {"NVIDIA A10", "a10", 24},
        {"NVIDIA A10G", "a10", 24},
        {"A100", "a100", 40},
        {"NVIDIA A100-SXM4-40GB", "a100", 40},
        {"NVIDIA A100-PCIE-40GB", "a100", 40},
        {"NVIDIA A100-SXM4-80GB", "a100-80gb", 80},
        {"NVIDIA A100 80GB PCIe", "a100-80gb", 80},
        {"a100-80", "a100-80gb", 80},
        {"NVIDIA H100 80GB HBM3", "h100", 80},
        {"NVIDIA H100 PCIe", "h100-pcie", 80},
        {"NVIDIA H200", "h200", 141},
    };
    for (size_t i = 0; i < FSL_COUNT(cards); i++) {
        fsl_error err;
        fsl_backend *be;
        fsl_device_memory memory;
        REQUIRE_OK(open_card(&be, cards[i].typed, &err) && be->memory(be, &memory, &err));
        assert_string_equal(be->name, cards[i].name);
        double share = (double)memory.total / (cards[i].gib * FSL_GIB);
        REQUIRE(share > 0.9 && share < 1, "%s has %zu bytes", be->name, memory.total);
        fsl_backend_close(be);
    }
}

TEST(every_card_that_the_refusal_lists_can_be_planned_for)
{
    static const char lead_in[] = "The known cards are ";
    const fsl_conv_problem problem = {
        {14, 14, 64, 14, 14, 64, 3, 1, 1, 1}, .images = 8, .precision = FSL_FLOAT16};
    fsl_error err;
    fsl_backend *be;
    REQUIRE_ERROR(open_card(&be, "none", &err), FSL_BAD_INPUT, "rtx5090");
    fsl_error refusal = err;
    char *list = strstr(refusal.message, lead_in);
    REQUIRE(list, "%s", refusal.message);
    char *rest = NULL;
    for (char *name = strtok_r(list + strlen(lead_in), ", ", &rest); name;
         name = strtok_r(NULL, ", ", &rest)) {
        fsl_conv_cost cost;
        REQUIRE_OK(open_card(&be, name, &err) && be->costs.conv(&be->costs, &cost, &problem, &err));
        assert_string_equal(be->name, name);
        REQUIRE(cost.tensor_cores && cost.seconds > 0, "%s has no tensor cores, or takes no time", name);
        fsl_backend_close(be);
    }
}

TEST(an_unknown_card_gets_a_card_and_a_budget)
{
    static const char *const advice[][2] = {
        {"NVIDIA GeForce RTX 4070 Laptop GPU", "--gpu rtx4070 and a budget"},
        {"RTX 4050 Laptop 6GB", "--gpu rtx4090 --set memory.budget=4.6GiB"},
        {"RTX 3080 Laptop 16 GB", "--gpu rtx3090 --set memory.budget=14.5GiB"},
        {"RTX 4090 48GB", "--gpu rtx4090, which has 24 GB"},
        {"NVIDIA RTX A6000", "--gpu l40s"},
        {"NVIDIA RTX A4000", "--gpu rtx3090"},
        {"NVIDIA RTX 4000 Ada Generation", "--gpu l40s"},
        {"NVIDIA A800-SXM4-80GB", "--gpu a100-80gb --set memory.budget="},
        {"NVIDIA GeForce GTX 1660 SUPER", "--gpu rtx2060"},
        {"NVIDIA GeForce GTX 1080 Ti", "older than Turing"},
        {"Tesla V100-SXM2-32GB", "older than Turing"},
        {"rtx", "--set memory.budget="},
        {"\xff 999999999999gb - ", "--export-card"},
        {"cards/4090", "cannot open"},
    };
    for (size_t i = 0; i < FSL_COUNT(advice); i++) {
        fsl_error err;
        fsl_backend *be;
        REQUIRE_ERROR(open_card(&be, advice[i][0], &err), FSL_BAD_INPUT, advice[i][1]);
    }
}

TEST(a_file_comes_before_a_loose_spelling_but_not_before_our_own_name)
{
    fsl_error err;
    fsl_backend *be;
    test_write_text("4090", "[]");
    test_write_text("h100", "[]");
    test_write_text("2070/log", "");
    REQUIRE_ERROR(open_card(&be, "4090", &err), FSL_BAD_INPUT, "is not a card's description");
    REQUIRE_OK(open_card(&be, "h100", &err));
    fsl_backend_close(be);
    REQUIRE_OK(open_card(&be, "2070", &err));
    fsl_backend_close(be);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_card_is_found_as_nvidia_smi_prints_it_or_as_people_type_it),
        cmocka_unit_test(every_card_that_the_refusal_lists_can_be_planned_for),
        cmocka_unit_test(an_unknown_card_gets_a_card_and_a_budget),
        TEST_IN_FOLDER(a_file_comes_before_a_loose_spelling_but_not_before_our_own_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
