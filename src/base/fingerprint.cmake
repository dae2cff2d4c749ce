# The program and a module share every type that the module's header can reach, so a hash of all those headers tells
# whether the two agree. Nobody has to remember to raise a number.

# Sets `out` to 16 hex digits that change with `header` and with all that it includes from `root`, and `out_paths`
# to those files.
function(fsl_fingerprint out out_paths root header)
  set(pending ${root}/${header})
  set(paths "")
  set(hashes "")
  while(pending)
    list(POP_FRONT pending path)
    if(path IN_LIST paths)
      continue()
    endif()
    list(APPEND paths ${path})
    file(SHA256 ${path} hash)
    string(APPEND hashes ${hash})
    file(STRINGS ${path} includes REGEX "^# *include \"")
    list(TRANSFORM includes REPLACE "^[^\"]*\"([^\"]*)\".*" "${root}/\\1")
    list(APPEND pending ${includes})
  endwhile()
  string(SHA256 hash "${hashes}")
  string(SUBSTRING ${hash} 0 16 hash)
  set(${out} ${hash} PARENT_SCOPE)
  set(${out_paths} ${paths} PARENT_SCOPE)
endfunction()

# Makes the library fsl_<name>_fingerprint, whose fingerprint_<name>.h defines FSL_<NAME>_FINGERPRINT. The program
# needs it even where the module is not built, since it may be given one that was built elsewhere.
function(fsl_add_fingerprint name header)
  fsl_fingerprint(hash shared_headers ${PROJECT_SOURCE_DIR}/src ${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared_headers})
  string(TOUPPER ${name} capitals)
  file(CONFIGURE OUTPUT generated/fingerprint_${name}.h CONTENT "#define FSL_${capitals}_FINGERPRINT 0x${hash}ULL\n")
  add_library(fsl_${name}_fingerprint INTERFACE)
  target_include_directories(fsl_${name}_fingerprint INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
