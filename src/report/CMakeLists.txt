add_library(fsl_report STATIC
  alternatives_table.c
  chart.c
  csv.c
  json.c
  memory_limits.c
  model_comparison.c
  plan_plot.c
  plan_tables.c
  svg.c
  sweep_plot.c
  sweep_report.c
  table.c
)
target_link_libraries(fsl_report PUBLIC fsl_base fsl_plan)
