cmake_minimum_required(VERSION 3.20)
project(label LANGUAGES C)

find_package(fsltrain 0.1 REQUIRED)
add_executable(label label.c)
target_link_libraries(label PRIVATE fsltrain::fsltrain)
