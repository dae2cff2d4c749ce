add_library(fsl_backend STATIC host.c open.c tally.c)
target_link_libraries(fsl_backend PUBLIC fsl_ranks)

add_subdirectory(reference)
add_subdirectory(cpu)
add_subdirectory(cuda)

if(FSL_SANITIZE)
  target_sources(fsl_backend PRIVATE leak_suppressions.c)
  target_link_options(fsl_backend INTERFACE LINKER:--undefined=__lsan_default_suppressions)
endif()
