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
add_test(NAME units COMMAND rdmascope-tests --gtest_brief=1)
set_tests_properties(units PROPERTIES ENVIRONMENT RC_PARAMS=seed=1 TIMEOUT 300)

foreach(folder device fuzz)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
