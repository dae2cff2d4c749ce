# The objects and not the shared library, so that allocations can be made to fail.
fsl_add_test(library fsl_library)
target_compile_definitions(test_library_library PRIVATE SOURCE="${PROJECT_SOURCE_DIR}")
fsl_add_script_tests()

# For the stage `threads` of .ci/run.
add_executable(two_at_once two_at_once.c)
target_link_libraries(two_at_once PRIVATE fsl_shared Threads::Threads)
add_test(NAME library.two_at_once COMMAND two_at_once ${PROJECT_SOURCE_DIR}/tests/fixtures/format1/model.safetensors
         ${PROJECT_SOURCE_DIR}/tests/data/fixtures)
