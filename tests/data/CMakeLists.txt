add_library(fsl_test_pictures STATIC index_text.c pictures.c)
target_link_libraries(fsl_test_pictures PUBLIC fsl_data fsl_testing)
target_compile_definitions(fsl_test_pictures PUBLIC FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

foreach(name dataset groups images lists loader loops sampler)
  fsl_add_test(${name} fsl_test_pictures)
endforeach()
fsl_add_test(evidence fsl_test_pictures fsl_report)

# For tests/pytorch/test_images.py.
add_executable(pixels pixels.c)
target_link_libraries(pixels PRIVATE fsl_test_pictures)

# Not a test: for scripts/compare_loader.py.
add_executable(bench_loader bench_loader.c)
target_link_libraries(bench_loader PRIVATE fsl_data)
set_target_properties(bench_loader PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
