add_compile_definitions(FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures/")

fsl_add_test(pickle fsl_store)
fsl_add_test(tensor fsl_store)
fsl_add_test(tensor_file fsl_store fsl_report)
fsl_add_test(writers fsl_store fsl_report)
