# The test device: preloaded by tests and benchmarks, and never installed.
# It links neither RDMA library, so that it can be preloaded into any program.
file(GLOB test_device_sources CONFIGURE_DEPENDS *.cpp)
add_library(rdmascope-test-device MODULE ${test_device_sources})
rdmascope_test_tool(rdmascope-test-device)
# With this directory in LD_LIBRARY_PATH, a program that opens one of these finds the test device.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/fake-gpu)
foreach(name libcuda.so.1 libamdhip64.so.6 libhsa-runtime64.so.1)
  file(CREATE_LINK ../librdmascope-test-device.so ${CMAKE_BINARY_DIR}/fake-gpu/${name} SYMBOLIC)
endforeach()

add_executable(rdmascope-test-misuse misuse/main.cpp)
rdmascope_test_tool(rdmascope-test-misuse)
target_link_libraries(rdmascope-test-misuse PRIVATE ibverbs mlx5 rdmacm)
