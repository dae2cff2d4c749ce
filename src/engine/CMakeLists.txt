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
foreach(part IN ITEMS base graph backend plan data store report)
  if(TARGET fsl_${part})
    target_link_libraries(fsl_engine PUBLIC fsl_${part})
  endif()
endforeach()
