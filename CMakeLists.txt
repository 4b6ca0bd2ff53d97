cmake_minimum_required(VERSION 3.22)
project(rdmascope VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Measures what RDMA costs, from opening the device to the last byte")

option(BUILD_TESTING "Build the tests, the test device and the benchmarks' bare loops" ON)
option(RDMASCOPE_WERROR "Treat warnings as errors" OFF)
option(RDMASCOPE_UNITY "Compile each folder as one unit: faster from clean, slower after an edit" ON)
option(RDMASCOPE_LINT "Group the sources for clang-tidy, not for building" OFF)
option(RDMASCOPE_ALONE "Give no file another's includes, for scripts/compile-alone" OFF)
set(RDMASCOPE_UNIT_PREFIX "" CACHE STRING "Starts the name of each unit, for scripts/analyze")
option(RDMASCOPE_MLX5 "Use libmlx5 for DEVX, where it is installed" ON)
set(RDMASCOPE_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/app/main\\.cpp$")
add_library(rdmascope-core STATIC ${core_sources})
target_include_directories(rdmascope-core PUBLIC src)
target_compile_definitions(rdmascope-core PUBLIC RDMASCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmascope-core PUBLIC rdmascope-dependencies)
rdmascope_compile(rdmascope-core)

add_executable(rdmascope src/app/main.cpp)
target_link_libraries(rdmascope PRIVATE rdmascope-core)

include(cmake/install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
