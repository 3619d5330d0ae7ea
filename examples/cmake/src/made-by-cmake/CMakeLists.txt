cmake_minimum_required(VERSION 4.4)
project(made_by_cmake C)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
file(READ "${CMAKE_COMMAND}" machine OFFSET 18 LIMIT 2 HEX)

Python_add_library(made_by_cmake MODULE WITH_SOABI module.c)
target_compile_definitions(made_by_cmake PRIVATE "BUILDER=\"${CMAKE_VERSION} ${machine}\"")
install(TARGETS made_by_cmake DESTINATION .)
