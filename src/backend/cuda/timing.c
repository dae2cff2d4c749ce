#include "backend/cuda/timing.h"

#include <math.h>

#include "base/numbers.h"

/* A launch in a graph costs only the gap in which one kernel drains and the next starts. */
static const double gap_seconds = 3e-6;

static const double bandwidth_efficiency = 0.8;
static const double arithmetic_efficiency = 0.55;

/* cuDNN orders engines by expected speed, and does not say by how much they differ. */
static const double slowdown_per_rank = 1.15;
static const double worst_slowdown = 4;

enum {
    TILE_SIDE = 64,       /* of the smallest output tile that keeps a multiprocessor busy */
    SPLIT_DEPTH = 2048,   /* a weight gradient's long sum is split into pieces of about this length */
    CHANNEL_MULTIPLE = 8, /* engines pad the channels that they sum over */
};

/* These two are multiply-adds per clock on one multiprocessor. */
static int plain_rate(const fsl_card *card)
{
    return card->version <= 800 ? 64 : 128;
}

/* Of 16-bit operands that are summed in float32, which GeForce cards do at half the rate. */
static int tensor_core_rate(const fsl_card *card)
{
    switch (card->version / 10) {
    case 80: return 1024;
    case 90: return 2048;
    case 100:
    case 103: return 4096;
    default: return fsl_card_is_geforce(card) ? 256 : 512;
    }
}

static int multiply_adds_per_clock(const fsl_card *card, fsl_precision precision, bool tensor_cores)
{
    if (!tensor_cores) return plain_rate(card);
    return precision == FSL_FLOAT32 ? tensor_core_rate(card) / 2 : tensor_core_rate(card);
}

static double memory_seconds(const fsl_card *card, double bytes)
{
    double bytes_per_second = 2e3 * card->memory_clock_khz * card->memory_bus_bits / 8;
    if (bytes_per_second <= 0) bytes_per_second = 200e9; /* a GPU that shares the host's memory may not say */
    return bytes / (bandwidth_efficiency * bytes_per_second);
}

double fsl_card_stream_seconds(const fsl_card *card, size_t bytes)
{
    return gap_seconds + memory_seconds(card, (double)bytes);
}

/* However few the tiles, the call lasts as long as one of them takes on one multiprocessor. */
static double running_seconds(const fsl_card *card, const fsl_card_product *product)
{
    double last_tile = TILE_SIDE * TILE_SIDE * product->depth;
    double rate = arithmetic_efficiency * 1e3 * card->clock_khz *
                  multiply_adds_per_clock(card, product->precision, product->tensor_cores);
    double arithmetic = (product->multiply_adds / card->multiprocessors + last_tile) / rate;
    return fmax(arithmetic, memory_seconds(card, product->bytes));
}

double fsl_card_product_seconds(const fsl_card *card, const fsl_card_product *product)
{
    return gap_seconds + running_seconds(card, product);
}

static double engine_seconds(const fsl_card *card, const fsl_conv_problem *problem, const fsl_engine *engine)
{
    const fsl_window stored = fsl_conv_stored_window(problem);
    const fsl_window *window = &stored;
    double taps = (double)window->kernel * window->kernel;
    double in_pixels = (double)problem->images * window->in_height * window->in_width;
    double out_pixels = (double)problem->images * window->out_height * window->out_width;
    int channels = fsl_filter_channels(window);
    double padded_channels = fsl_is_depthwise(window) && !engine->tensor_cores
                                 ? 1
                                 : (double)fsl_round_up(channels, CHANNEL_MULTIPLE);
    double multiply_adds = out_pixels * window->out_channels * taps * padded_channels;

    double depths[] = {
        [FSL_CONV_FORWARD] = taps * padded_channels,
        [FSL_CONV_DATA_GRAD] = taps * window->out_channels / FSL_MAX(window->groups, 1),
        [FSL_CONV_WEIGHT_GRAD] = fmin(out_pixels, SPLIT_DEPTH),
    };
    double elements = in_pixels * window->in_channels + out_pixels * window->out_channels +
                      (double)fsl_conv_weight_count(window);
    double bytes = elements * (double)fsl_precision_bytes(problem->precision);
    const fsl_card_product product = {multiply_adds, depths[problem->direction], bytes, problem->precision,
                                      engine->tensor_cores};
    /* A workspace holds converted operands or partial sums, which kernels of their own write and read. */
    return running_seconds(card, &product) + memory_seconds(card, 2 * (double)engine->workspace_bytes);
}

double fsl_card_conv_seconds(const fsl_card *card, const fsl_conv_problem *problem, const fsl_engine *engine,
                             const fsl_engine *best)
{
    double seconds = fmax(engine_seconds(card, problem, best), engine_seconds(card, problem, engine));
    return (gap_seconds + seconds) * fmin(pow(slowdown_per_rank, engine->rank), worst_slowdown);
}

/* Cards with stacked memory are the ones sold eight to a server, with NVLink and InfiniBand. */
void fsl_card_describe_links(fsl_costs *costs, const fsl_card *card)
{
    bool has_nvlink = card->memory_bus_bits >= 4096;
    costs->devices_per_machine = 8;
    costs->within_machine = has_nvlink ? (fsl_link){3e-6, 200e9} : (fsl_link){5e-6, 10e9};
    costs->between_machines = has_nvlink ? (fsl_link){5e-6, 25e9} : (fsl_link){25e-6, 3e9};
    costs->joining_bytes = 512 * FSL_MIB;
}
