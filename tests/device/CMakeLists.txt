# The test device: preloaded over Soft-RoCE by tests and benchmarks, and never installed.
# It links neither RDMA library, so that it can be preloaded into any program.
file(GLOB test_device_sources CONFIGURE_DEPENDS *.cpp)
include(CheckIncludeFileCXX)
check_include_file_cxx(infiniband/mlx5dv.h TEST_DEVICE_HAS_MLX5DV)
if(NOT TEST_DEVICE_HAS_MLX5DV)
  list(FILTER test_device_sources EXCLUDE REGEX "/devx\\.cpp$")
endif()

add_library(rdmascope-test-device MODULE ${test_device_sources})
set_target_properties(rdmascope-test-device PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
if(NOT RDMASCOPE_ALONE)
  set_target_properties(rdmascope-test-device PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
target_compile_features(rdmascope-test-device PRIVATE cxx_std_20)
# Its instructions are counted with the tool's, whatever the build type.
target_compile_options(rdmascope-test-device PRIVATE
  -O2 -fno-strict-aliasing -fno-sanitize=all -fno-stack-protector -ftls-model=initial-exec)
target_link_options(rdmascope-test-device PRIVATE -fno-sanitize=all)
target_link_libraries(rdmascope-test-device PRIVATE ${CMAKE_DL_LIBS})
# With this directory in LD_LIBRARY_PATH, a program that opens one of these finds the test device.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/fake-gpu)
foreach(name libcuda.so.1 libamdhip64.so.6 libhsa-runtime64.so.1)
  file(CREATE_LINK ../librdmascope-test-device.so ${CMAKE_BINARY_DIR}/fake-gpu/${name} SYMBOLIC)
endforeach()

add_executable(rdmascope-test-misuse misuse/main.cpp)
set_target_properties(rdmascope-test-misuse PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_compile_features(rdmascope-test-misuse PRIVATE cxx_std_20)
target_compile_options(rdmascope-test-misuse PRIVATE -fno-sanitize=all)
target_link_options(rdmascope-test-misuse PRIVATE -fno-sanitize=all)
target_link_libraries(rdmascope-test-misuse PRIVATE ibverbs rdmacm)
add_dependencies(rdmascope-test-device rdmascope-test-misuse)
