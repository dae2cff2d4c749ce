/* Every kernel as plain loops on one thread, with sums in double: slow, and easy to check by eye.
 * The other back ends are held to it. */
#ifndef FSL_BACKEND_REFERENCE_REFERENCE_H
#define FSL_BACKEND_REFERENCE_REFERENCE_H

#include "backend/backend.h"

/* Its kernels take any host memory, in an arena or not. The caller closes *out. */
bool fsl_reference_open(fsl_backend **out, fsl_error *err);

#endif
