set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# -O3 takes longer to build and makes no loop here shorter.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Designated initializers leave members to their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # g++ 12 warns falsely inside std::string's operator+
endif()
if(RDMASCOPE_WERROR)
  add_compile_options(-Werror)
endif()
if(RDMASCOPE_SANITIZE)
  add_compile_options(-fsanitize=${RDMASCOPE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RDMASCOPE_SANITIZE})
endif()

# The unit of a unity build that `source` belongs to.
function(rdmascope_unit_of source result)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(NOT RDMASCOPE_LINT)
    # Each unit pays seconds for the libraries' headers, so small folders share one. Those of
    # the loops do not, since the compiler inlines less in a large unit.
    string(REGEX MATCH "^src/benchmarks/resource|^src/compat/perftest|^tests/fabrics|^tests|^[^/]+(/[^/]+)?"
      unit "${folder}")
    foreach(group "base|options|stats|host" "verbs|wire|diagnosis" "profile|memory" "catalog|fabric"
        "agent|hosts")
      if(unit MATCHES "^src/(${group})$")
        set(unit "src/${group}")
      endif()
    endforeach()
    if(folder MATCHES "^tests/(datapath|cm|fuzz|ports|traffic)")
      set(unit tests/measuring)
    endif()
  elseif(folder MATCHES
      "^tests|^src/(base|options|stats|host|verbs|wire|result|diagnosis|cm|catalog|judge|report|app)(/|$)")
    # clang-tidy spends most of its time in the libraries' headers, so it gets the fewest units.
    set(unit rest)
  else()
    set(unit measuring)
  endif()
  string(MAKE_C_IDENTIFIER "${RDMASCOPE_UNIT_PREFIX}${unit}" unit)
  set(${result} ${unit} PARENT_SCOPE)
endfunction()

# Has a target parse the heavy headers seldom: once for each unit, or once in all.
# Further arguments are more headers to precompile.
function(rdmascope_compile target)
  if(RDMASCOPE_ALONE)
    return()
  elseif(NOT RDMASCOPE_UNITY)
    target_precompile_headers(${target} PRIVATE <nlohmann/json.hpp> <fmt/format.h> <algorithm>
      <chrono> <condition_variable> <filesystem> <fstream> <functional> <thread> ${ARGN})
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    rdmascope_unit_of(${source} unit)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
