/* The functions of base/activation.h, and their derivatives. */
#include "backend/reference/loops.h"

static double sigmoid(double v)
{
    return 1 / (1 + exp(-v));
}

static double hard_sigmoid(double v)
{
    return v < -3 ? 0 : v > 3 ? 1 : v / 6 + 0.5;
}

float fsl_reference_activate(fsl_activation activation, float slope, float v)
{
    switch (activation) {
    case FSL_RELU: return v > 0 ? v : slope * v;
    case FSL_SIGMOID: return (float)sigmoid(v);
    case FSL_SILU: return (float)(v * sigmoid(v));
    case FSL_HARD_SIGMOID: return (float)hard_sigmoid(v);
    case FSL_HARDSWISH: return (float)(v * hard_sigmoid(v));
    case FSL_IDENTITY: break;
    }
    return v;
}

double fsl_reference_derivative(fsl_activation activation, float slope, float v)
{
    switch (activation) {
    case FSL_RELU: return v > 0 ? 1 : slope;
    case FSL_SIGMOID: return sigmoid(v) * sigmoid(-v);
    case FSL_SILU: return sigmoid(v) * (1 + v * sigmoid(-v));
    case FSL_HARD_SIGMOID: return fabsf(v) < 3 ? 1.0 / 6 : 0;
    case FSL_HARDSWISH: return v <= -3 ? 0 : v >= 3 ? 1 : v / 3.0 + 0.5;
    case FSL_IDENTITY: break;
    }
    return 1;
}
