fsl_add_test(models fsl_runtime)
fsl_add_test(step fsl_graph)

# The linker takes this copy of the op before the library's.
set(sound_op ${PROJECT_SOURCE_DIR}/src/graph/ops/layer_norm.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sound_op})
file(READ ${sound_op} op)
string(REPLACE "[FSL_ROLE_BIAS] = true" "[FSL_ROLE_BIAS] = false" op "${op}")
file(CONFIGURE OUTPUT planted_layer_norm.c CONTENT "${op}" @ONLY)
fsl_add_test(forgotten_gradient fsl_graph)
target_sources(test_graph_forgotten_gradient PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/planted_layer_norm.c)
