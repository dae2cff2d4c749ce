/* Stream capture and CUDA graphs. Captured work does not run. It is kept with a copy of its arguments, and a
 * launch queues it again just as it was. A call that capture forbids spoils the graph, but not the device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/standin/internal.h"

typedef struct node {
    struct node *next;
    void (*run)(void *job);
    size_t job_bytes;
    max_align_t job[];
} node;

struct CUgraph_st {
    node *first, *last;
};

struct CUgraphExec_st {
    struct CUgraph_st graph;
};

static struct {
    cudaStream_t stream; /* NULL while none is captured */
    struct CUgraph_st graph;
    bool spoilt;
} capture;

static void append(struct CUgraph_st *graph, void (*run)(void *job), const void *job, size_t job_bytes)
{
    node *added = standin_alloc(sizeof *added + job_bytes);
    added->run = run;
    added->job_bytes = job_bytes;
    memcpy(added->job, job, job_bytes);
    *(graph->first ? &graph->last->next : &graph->first) = added;
    graph->last = added;
}

static void free_nodes(struct CUgraph_st *graph)
{
    while (graph->first) {
        node *next = graph->first->next;
        free(graph->first);
        graph->first = next;
    }
}

static cudaError_t report_spoilt(void)
{
    return standin_raise(cudaErrorStreamCaptureInvalidated, "an earlier error spoilt the capture");
}

bool standin_is_captured(cudaStream_t stream)
{
    return stream && stream == capture.stream;
}

bool standin_capture(void (*run)(void *job), const void *job, size_t job_bytes)
{
    if (capture.spoilt) {
        report_spoilt();
        return false;
    }
    append(&capture.graph, run, job, job_bytes);
    return true;
}

bool standin_outside_capture(const char *call)
{
    if (!capture.stream) return true;
    char message[128];
    snprintf(message, sizeof message, "%s is not permitted while a stream is captured", call);
    standin_raise(cudaErrorStreamCaptureUnsupported, message);
    capture.spoilt = true;
    return false;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    if (!standin_enter(__func__) || !standin_check_stream(stream) ||
        !STANDIN_RULE(mode != cudaStreamCaptureModeRelaxed, "relaxed capture would hide illegal calls") ||
        !STANDIN_RULE(!capture.stream, "a capture began inside another"))
        return cudaErrorUnknown;
    capture.stream = stream;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    *pGraph = NULL;
    if (!STANDIN_RULE(standin_is_captured(stream), "a capture ended that had not begun"))
        return cudaErrorIllegalState;
    cudaError_t status = !standin_enter(__func__) ? cudaErrorUnknown
                         : capture.spoilt         ? report_spoilt()
                                                  : cudaSuccess;
    if (status == cudaSuccess) {
        *pGraph = standin_alloc(sizeof **pGraph);
        **pGraph = capture.graph;
        standin.live_objects++;
    } else {
        free_nodes(&capture.graph);
    }
    memset(&capture, 0, sizeof capture);
    return status;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    free_nodes(graph);
    free(graph);
    standin.live_objects--;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph, unsigned long long flags)
{
    if (!standin_enter(__func__) || flags != 0) return cudaErrorUnknown;
    *pGraphExec = standin_alloc(sizeof **pGraphExec);
    for (const node *step = graph->first; step; step = step->next)
        append(&(*pGraphExec)->graph, step->run, step->job, step->job_bytes);
    standin.live_objects++;
    standin.live_graphs++;
    standin.graphs_built++;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    free_nodes(&graphExec->graph);
    free(graphExec);
    standin.live_graphs--;
    standin.live_objects--;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    if (!standin_outside_capture(__func__)) return cudaErrorStreamCaptureUnsupported;
    if (!standin_enter(__func__)) return cudaErrorUnknown;
    for (const node *step = graphExec->graph.first; step; step = step->next)
        if (!standin_enqueue(stream, step->run, step->job, step->job_bytes)) return cudaErrorLaunchFailure;
    standin.graph_launches++;
    return cudaSuccess;
}
