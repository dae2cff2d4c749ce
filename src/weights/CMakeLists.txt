add_library(fsl_weights STATIC
  hub.c
  namings.c
  parameter_io.c
  parameter_source.c
  placement.c
  saved_head.c
  weight_names.c
  weights.c
)
target_link_libraries(fsl_weights PUBLIC fsl_runtime fsl_store)
