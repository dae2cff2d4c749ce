/* The MPI transport's state. Two threads share MPI under a lock, so neither ever blocks inside it. */
#ifndef FSL_RANKS_MPI_WORLD_H
#define FSL_RANKS_MPI_WORLD_H

#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>

#include "ranks/transport.h"

/* Exchanges go a piece at a time, which bounds the buffers that MPI takes outside the arena. */
enum { FSL_MPI_PIECE_BYTES = 1 << 20 };

typedef struct {
    fsl_transport base;
    pthread_mutex_t lock; /* over every call of MPI */
    bool failed;          /* a request may be unfinished, so MPI cannot be finalised */

    /* A step's sums have no roll call before each, and must never be matched with that of a process which
     * has broken off. */
    MPI_Comm sums;

    /* See heartbeat.h. */
    MPI_Comm beats;
    pthread_t heart;
    fsl_last_resort last_resort;
    atomic_bool leaving, abandoned, lost;

    _Alignas(64) char piece[FSL_MPI_PIECE_BYTES];
} fsl_mpi_world;

#endif
