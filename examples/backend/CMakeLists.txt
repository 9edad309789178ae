# A back end built outside Ingot's tree. It needs one header of Ingot's, and links nothing of it.
cmake_minimum_required(VERSION 3.25)
project(abacus LANGUAGES C)

find_package(ingot REQUIRED)
add_library(abacus MODULE abacus.c)
target_include_directories(abacus PRIVATE $<TARGET_PROPERTY:ingot::ingot,INTERFACE_INCLUDE_DIRECTORIES>)
