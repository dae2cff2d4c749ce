cmake_minimum_required(VERSION 3.20)
project(fsltrain VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Few-shot image classification, trained inside one planned block of memory")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(FSL_TESTS "Build the tests, if cmocka is found" ON)
option(FSL_WERROR "Treat warnings as errors" OFF)
option(FSL_SANITIZE "Build with ASan and UBSan, and poison dead arena ranges" OFF)
option(FSL_FUZZ "Build the fuzzers too; needs clang, and implies FSL_SANITIZE" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions guard against our own bugs and stay on.
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_definitions(_GNU_SOURCE)
include_directories(src)

set(FSL_WARNINGS -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes
                 -Wmissing-prototypes -Wformat=2 -Wvla -Wundef)
if(FSL_WERROR)
  list(APPEND FSL_WARNINGS -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${FSL_WARNINGS}>")

if(FSL_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "FSL_FUZZ needs libFuzzer; configure a new folder with -DCMAKE_C_COMPILER=clang")
  endif()
  set(FSL_SANITIZE ON)
endif()

if(FSL_SANITIZE)
  set(FSL_SANITIZERS -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
  # Line numbers are all that a report needs, and compile a quarter sooner. A Debug build has the rest.
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${FSL_SANITIZERS};$<$<CONFIG:Release>:-g1>;-fno-omit-frame-pointer>")
  add_link_options(${FSL_SANITIZERS})
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

foreach(part IN ITEMS base ranks graph backend plan data store report runtime weights selftest fewshot export train config job
                      trainer classifier library cli)
  add_subdirectory(src/${part})
endforeach()

include(scripts/package.cmake)

if(FSL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
