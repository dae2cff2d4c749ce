add_library(fsl_job STATIC
  data_changes.c
  device.c
  fit.c
  foreign_weights.c
  learnt.c
  model.c
  origins.c
  outputs.c
  precision.c
  saved_weights.c
  scoring.c
  sources.c
  sources_fit.c
)
target_link_libraries(fsl_job PUBLIC fsl_config fsl_fewshot fsl_train)
