#include "backend/cpu/simd/conv.h"

/* The next number of parts that makes the largest part of `count` smaller. */
static int finer(int count, int parts)
{
    int largest = FSL_CEIL_DIV(count, parts);
    return largest > 1 ? FSL_CEIL_DIV(count, largest - 1) : count + 1;
}

split fastest_split(const conv_task *task, split most, double (*seconds)(const conv_task *task, split parts))
{
    split best = {1, 1, 1};
    double least = seconds(task, best);
    for (int panels = 1; panels <= FSL_MIN(most.panels, task->threads); panels = finer(most.panels, panels))
        for (int outs = 1; outs <= FSL_MIN(most.outs, task->threads / panels); outs *= 2) {
            split parts = {FSL_MIN(most.rows, task->threads / (panels * outs)), panels, outs};
            double time = seconds(task, parts);
            if (time < least) {
                least = time;
                best = parts;
            }
        }
    return best;
}
