#include "data/image/framing.h"

#include <math.h>

/* Truncated, as in EasyFSL, but a margin of 1.142857 still makes 256 of 224. */
int64_t fsl_side_with_margin(int size, double margin)
{
    return FSL_MAX(1, (int64_t)(size * margin + 1e-3));
}

/* Python's round(), like nearbyint(), takes halves to the even side. */
static int64_t centre_offset(int64_t scaled, int target)
{
    return scaled >= target ? (int64_t)nearbyint((double)(scaled - target) / 2) : (scaled - target) / 2;
}

/* The side that goes with `scaled` when `side` is scaled to it. */
static int64_t other_side(int other, int side, int64_t scaled, fsl_fit_mode fit)
{
    if (fit == FSL_FIT_CROP) return scaled * other / side;
    return FSL_MAX(1, (int64_t)nearbyint((double)other / side * (double)scaled));
}

fsl_framing fsl_framing_fit(fsl_picture_shape source, fsl_picture_shape target, fsl_fit_mode fit,
                            double margin)
{
    int64_t height = fsl_side_with_margin(target.height, margin);
    int64_t width = fsl_side_with_margin(target.width, margin);
    if (fit != FSL_FIT_SQUASH) {
        bool wider = source.width * height > source.height * width;
        if (wider == (fit == FSL_FIT_CROP))
            width = other_side(source.width, source.height, height, fit);
        else
            height = other_side(source.height, source.width, width, fit);
    }
    return (fsl_framing){height, width, centre_offset(height, target.height),
                         centre_offset(width, target.width)};
}

fsl_framing fsl_framing_reduce(fsl_picture_shape source, size_t pixels)
{
    double scale = fmin(1, sqrt((double)pixels / source.height / source.width));
    int64_t height = FSL_MAX(1, (int64_t)(source.height * scale));
    int64_t width = FSL_MAX(1, (int64_t)(source.width * scale));
    return (fsl_framing){.height = height, .width = width};
}
