/* The transport of a single process, which has nobody to wait for. */
#ifndef FSL_RANKS_ALONE_H
#define FSL_RANKS_ALONE_H

#include "ranks/transport.h"

fsl_transport *fsl_transport_alone(void);

#endif
