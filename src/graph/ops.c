#include "graph/ops.h"

const fsl_op_def *fsl_op_definition(fsl_op op)
{
    static const fsl_op_def *const rows[] = {
#define FSL_OP(NAME, name) &fsl_##name##_op,
#include "graph/ops.def"
    };
    return rows[op];
}
