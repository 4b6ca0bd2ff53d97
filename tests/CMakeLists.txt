find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp fake_*.cpp)
add_executable(rdmascope-tests ${test_sources})
target_include_directories(rdmascope-tests PRIVATE .)
target_compile_definitions(rdmascope-tests PRIVATE RDMASCOPE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The tests take longer to optimise than to run.
target_compile_options(rdmascope-tests PRIVATE -O0)
target_link_libraries(rdmascope-tests PRIVATE rdmascope-core GTest::gmock_main rapidcheck)
rdmascope_compile(rdmascope-tests <gmock/gmock.h>)
foreach(shard RANGE 6)
  add_test(NAME units-${shard} COMMAND rdmascope-tests --gtest_brief=1)
  set_tests_properties(units-${shard} PROPERTIES TIMEOUT 900
    ENVIRONMENT "RC_PARAMS=seed=1;GTEST_TOTAL_SHARDS=7;GTEST_SHARD_INDEX=${shard}")
endforeach()

# What is preloaded into programs, or runs beside them. It is the same in every type of build, since
# its instructions are counted with the tool's.
add_custom_target(test-tools)
function(rdmascope_test_tool target)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(NOT RDMASCOPE_ALONE)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  target_compile_options(${target} PRIVATE
    -O2 -fno-strict-aliasing -fno-sanitize=all -fno-stack-protector -ftls-model=initial-exec)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(test-tools ${target})
endfunction()

foreach(folder adapter device fabrics fuzz)
  add_subdirectory(${folder})
endforeach()
