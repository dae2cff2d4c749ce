target_sources(fsl_backend PRIVATE cpu.c)
