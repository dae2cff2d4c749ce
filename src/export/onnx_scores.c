#include "export/onnx_scores.h"

#include "base/alloc.h"

static fsl_onnx_value matrix(fsl_onnx_graph *graph, const char *name, fsl_matrix values)
{
    return fsl_onnx_floats(graph, name, FSL_ONNX_LIST((int64_t)values.rows, (int64_t)values.columns),
                           values.values);
}

/* Each row of `a` with each row of `b`. */
static fsl_onnx_value dot_products(fsl_onnx_graph *graph, fsl_onnx_value a, fsl_onnx_value b)
{
    return fsl_onnx_add_node(graph, &(fsl_onnx_node){.op = "Gemm",
                                                     .inputs = {a, b},
                                                     .attributes = {{"transB", FSL_ONNX_INT, .integer = 1}}});
}

static fsl_onnx_value unit_rows(fsl_onnx_graph *graph, fsl_onnx_value x)
{
    fsl_onnx_value lengths = fsl_onnx_reduce(graph, "ReduceL2", x, 1, true);
    lengths = fsl_onnx_binary(graph, "Max", lengths, fsl_onnx_scalar(graph, (float)FSL_SHORTEST_LENGTH));
    return fsl_onnx_binary(graph, "Div", x, lengths);
}

static fsl_onnx_value whiten(fsl_onnx_graph *graph, fsl_onnx_value x, const fsl_whitening *whitening)
{
    fsl_onnx_value projected = dot_products(graph, x, matrix(graph, "head/project", whitening->project));
    if (!whitening->restore.rows) return unit_rows(graph, projected);
    fsl_onnx_value removed =
        fsl_onnx_binary(graph, "MatMul", projected, matrix(graph, "head/restore", whitening->restore));
    return unit_rows(graph, fsl_onnx_binary(graph, "Sub", x, removed));
}

/* The prototypes get their length here, since OpenCV crashes on nodes whose inputs are all constants. */
static bool cosine_distances(fsl_onnx_value *out, fsl_onnx_graph *graph, fsl_onnx_value x,
                             fsl_matrix prototypes, fsl_error *err)
{
    fsl_matrix unit = {fsl_calloc(fsl_matrix_count(prototypes), sizeof(float), err), prototypes.rows,
                       prototypes.columns};
    if (!unit.values) return false;
    fsl_make_rows_unit(fsl_matrix_copy(unit, prototypes));
    x = unit_rows(graph, x);
    x = dot_products(graph, x, matrix(graph, "head/prototypes", unit));
    free(unit.values);
    *out = fsl_onnx_unary(graph, "Relu", fsl_onnx_binary(graph, "Sub", fsl_onnx_scalar(graph, 1), x));
    return true;
}

/* They come from differences, since expanding the square would cancel most of their digits. The classes' axis
 * comes from Reshape, since OpenCV's Unsqueeze takes every batch for one image. */
static fsl_onnx_value euclidean_distances(fsl_onnx_graph *graph, fsl_onnx_value x, const fsl_rule *rule)
{
    int64_t width = (int64_t)rule->prototypes.columns;
    x = fsl_onnx_binary(graph, "Reshape", x, fsl_onnx_integers(graph, FSL_ONNX_LIST(-1, 1, width)));
    x = fsl_onnx_binary(graph, "Sub", x, matrix(graph, "head/prototypes", rule->prototypes));
    return fsl_onnx_reduce(graph, rule->distance == FSL_DISTANCE_SQUARED ? "ReduceSumSquare" : "ReduceL2", x,
                           2, false);
}

static fsl_onnx_value prepare(fsl_onnx_graph *graph, fsl_onnx_value x, const fsl_rule *rule)
{
    fsl_matrix centre = {rule->centre, 1, rule->prototypes.columns};
    if (rule->centre) x = fsl_onnx_binary(graph, "Sub", x, matrix(graph, "head/centre", centre));
    if (rule->unit) x = unit_rows(graph, x);
    return rule->whitening.project.rows ? whiten(graph, x, &rule->whitening) : x;
}

bool fsl_onnx_rule(fsl_onnx_answers *out, fsl_onnx_graph *graph, fsl_onnx_value features,
                   const fsl_rule *rule, fsl_error *err)
{
    assert(!rule->root && !rule->scores.values); /* only methods that see all queries have these */
    fsl_onnx_value x = prepare(graph, features, rule);
    if (rule->distance != FSL_DISTANCE_COSINE)
        out->distances = euclidean_distances(graph, x, rule);
    else if (!cosine_distances(&out->distances, graph, x, rule->prototypes, err))
        return false;
    if (rule->weights.values) {
        fsl_matrix bias = {rule->bias, 1, rule->prototypes.rows};
        x = dot_products(graph, x, matrix(graph, "head/weights", rule->weights));
        out->logits = fsl_onnx_binary(graph, "Add", x, matrix(graph, "head/bias", bias));
    } else {
        out->logits =
            fsl_onnx_binary(graph, "Mul", out->distances, fsl_onnx_scalar(graph, (float)-rule->scale));
    }
    return true;
}
