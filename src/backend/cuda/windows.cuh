/* Which of a pool's windows cover a pixel. */
#ifndef FSL_BACKEND_CUDA_WINDOWS_CUH
#define FSL_BACKEND_CUDA_WINDOWS_CUH

#include "backend/cuda/vectors.cuh"

struct span {
    int begin, end;
};

/* The windows along one axis that contain any position from `first` to `last`. */
__device__ inline span covering_windows(const fsl_window &window, int first, int last, int window_count)
{
    int padded = first + window.padding;
    return {padded < window.kernel ? 0 : (padded - window.kernel) / window.stride + 1,
            FSL_MIN((last + window.padding) / window.stride + 1, window_count)};
}

#endif
