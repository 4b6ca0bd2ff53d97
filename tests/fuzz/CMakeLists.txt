option(RDMASCOPE_FUZZ "Build the libFuzzer targets; needs clang" OFF)
if(NOT RDMASCOPE_FUZZ)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "RDMASCOPE_FUZZ needs clang: use scripts/fuzz")
endif()

set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -ffunction-sections -fdata-sections)
add_compile_definitions(_GLIBCXX_ASSERTIONS RDMASCOPE_VERSION="${PROJECT_VERSION}")
# A parser's file may also hold code that talks to a peer, which is left out with all that it calls.
add_link_options(${sanitizers} -fuse-ld=lld -Wl,--gc-sections)
include_directories(${PROJECT_SOURCE_DIR}/src ..)
link_libraries(fmt::fmt nlohmann_json::nlohmann_json OpenSSL::Crypto Threads::Threads)

set(src ${PROJECT_SOURCE_DIR}/src)
add_library(fuzz-base STATIC ${src}/base/error.cpp ${src}/base/json.cpp ${src}/base/stop.cpp
  ${src}/base/text.cpp ${src}/base/units.cpp ${src}/host/address.cpp)
add_custom_target(fuzzers)

# fuzz-NAME, from NAME.h and the sources that it exercises.
function(add_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${src}/)
  add_executable(fuzz-${name} main.cpp ${ARGN})
  target_compile_definitions(fuzz-${name} PRIVATE
    RDMASCOPE_FUZZ_HEADER="fuzz/${name}.h" RDMASCOPE_FUZZ_TARGET=${name})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-base)
  set_target_properties(fuzz-${name} PROPERTIES UNITY_BUILD ON)
  add_dependencies(fuzzers fuzz-${name})
endfunction()

add_fuzzer(frames wire/frame.cpp wire/handshake.cpp wire/token.cpp)
add_fuzzer(old_wire compat/cmtime/sync_channel.cpp)
add_fuzzer(perftest_wire compat/perftest/wire.cpp compat/perftest/peer.cpp)
add_fuzzer(options options/table.cpp)
add_fuzzer(host_list host/host_list.cpp)
