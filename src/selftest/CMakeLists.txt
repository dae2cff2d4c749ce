add_library(fsl_selftest STATIC
  branch_cases.c
  check.c
  compare.c
  conv_cases.c
  head_cases.c
  layer_cases.c
  norm_cases.c
  plan_check.c
  probe.c
  selftest.c
  step_check.c
  token_cases.c
  trial.c
)
target_link_libraries(fsl_selftest PUBLIC fsl_runtime)
