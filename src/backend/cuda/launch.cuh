/* The shape of every kernel's grid, and launching it. */
#ifndef FSL_BACKEND_CUDA_LAUNCH_CUH
#define FSL_BACKEND_CUDA_LAUNCH_CUH

#include "backend/cuda/vectors.cuh"

constexpr int block_threads = 256;

/* A grid is no more blocks than the card runs at once, and threads loop over what is left. If fewer fitted
 * than the grid assumes, the rest would run afterwards on a mostly idle card. So a kernel states how many
 * of its blocks share a multiprocessor, and the compiler keeps its registers to that. */
enum occupancy {
    four_blocks = 4,  /* 64 registers a thread, and as many threads as Turing holds */
    three_blocks = 3, /* 80 registers */
    two_blocks = 2,   /* 128 registers */
};

#define KERNEL(blocks) __global__ void __launch_bounds__(block_threads, blocks)

inline int full_grid(const fsl_backend *be, occupancy blocks)
{
    return blocks * reinterpret_cast<const fsl_gpu *>(be)->card.multiprocessors;
}

inline unsigned blocks_for(const fsl_backend *be, int64_t items, int items_per_block = block_threads)
{
    return static_cast<unsigned>(FSL_MIN(FSL_CEIL_DIV(items, items_per_block), full_grid(be, four_blocks)));
}

template <typename... Parameters>
bool launch(fsl_backend *be, const char *name, fsl_error *err, dim3 grid, void (*kernel)(Parameters...),
            Parameters... arguments)
{
    fsl_gpu *gpu = fsl_gpu_of(be);
    cudaLaunchConfig_t config = {};
    config.gridDim = grid;
    config.blockDim = dim3(block_threads);
    config.stream = gpu->compute;
    return fsl_gpu_queued(gpu, FSL_CUDA(err, cudaLaunchKernelEx, &config, kernel, arguments...)) ||
           fsl_context(err, "kernel %s", name);
}

__device__ inline int64_t first_item()
{
    return static_cast<int64_t>(blockIdx.x) * block_threads + threadIdx.x;
}

__device__ inline int64_t item_step()
{
    return static_cast<int64_t>(gridDim.x) * block_threads;
}

#endif
