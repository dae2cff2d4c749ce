add_library(fsl_engine STATIC
  executor.c
  gradients.c
  guards.c
  head.c
  network.c
  network_parameters.c
  prototypes.c
  prediction.c
  features.c
  evaluation.c
  confusion.c
  checkpoint.c
  interrupt.c
  lr_schedule.c
  median.c
  metrics.c
  parameter_io.c
  selftest.c
  step_check.c
  training.c
  weight_names.c
  weights.c
)
target_link_libraries(fsl_engine PUBLIC fsl_base fsl_graph fsl_backend fsl_plan fsl_data fsl_store fsl_report)
