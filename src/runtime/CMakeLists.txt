file(GLOB heads CONFIGURE_DEPENDS heads/*.c)
add_library(fsl_runtime STATIC
  ${heads}
  exchange.c
  executor.c
  gradients.c
  guards.c
  head_step.c
  heads.c
  loss_scale.c
  network.c
  network_parameters.c
  node_calls.c
  operands.c
  replay.c
)
target_link_libraries(fsl_runtime PUBLIC fsl_backend fsl_plan)
