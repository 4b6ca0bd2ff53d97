# The adapter model: a process that plays mlx5_ib and the adapters, and the library that leads a
# program's uverbs calls to it. Never installed. See docs/adapter-model.md.
file(GLOB adapter_sources CONFIGURE_DEPENDS *.cpp)
add_executable(rdmascope-adapter ${adapter_sources})
add_library(rdmascope-adapter-node MODULE node/node.cpp)
foreach(target rdmascope-adapter rdmascope-adapter-node)
  rdmascope_test_tool(${target})
endforeach()
