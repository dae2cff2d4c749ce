add_library(fsl_train STATIC
  checkpoint.c
  events.c
  lr_schedule.c
  median.c
  metrics.c
  run_folder.c
  set_record.c
  training.c
)
target_link_libraries(fsl_train PUBLIC fsl_weights fsl_data fsl_report)
