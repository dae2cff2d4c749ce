add_library(fsl_export STATIC
  onnx.c
  onnx_backbone.c
  onnx_graph.c
  onnx_image.c
  onnx_scores.c
)
target_link_libraries(fsl_export PUBLIC fsl_fewshot)
