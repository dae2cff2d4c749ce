pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(fsl_store STATIC json_text.c name_list.c npy.c pickle.c plain_file.c protobuf.c safetensors_read.c
                             safetensors_write.c shards.c state_dict.c tensor.c tensor_file.c
                             torch_archive.c torch_legacy.c torch_objects.c)
target_link_libraries(fsl_store PUBLIC fsl_base PRIVATE PkgConfig::LIBZIP PkgConfig::ZLIB)
