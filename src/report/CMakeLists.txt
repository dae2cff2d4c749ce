add_library(fsl_report STATIC
  chart.c
  csv.c
  json.c
  progress.c
  svg.c
  table.c
)
target_link_libraries(fsl_report PUBLIC fsl_base)
