fsl_add_fingerprint(mpi ranks/transport.h)

add_library(fsl_ranks STATIC alone.c group.c join.c launcher.c machine.c)
target_link_libraries(fsl_ranks PUBLIC fsl_base PRIVATE fsl_mpi_fingerprint)

add_subdirectory(mpi)
