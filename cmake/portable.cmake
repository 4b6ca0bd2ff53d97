# The libraries of scripts/portable: all but glibc, libibverbs and librdmacm go into the program.
# RDMASCOPE_PORTABLE is a root with Debian's static libraries; the rest is the toolchain's.
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

set(archives)
foreach(name hwloc crypto cap nl-3)
  find_library(${name}_archive lib${name}.a REQUIRED NO_DEFAULT_PATH
    PATHS ${RDMASCOPE_PORTABLE}/usr/lib/x86_64-linux-gnu ${RDMASCOPE_PORTABLE}/lib/x86_64-linux-gnu)
  list(APPEND archives ${${name}_archive})
endforeach()
find_library(verbs_library ibverbs REQUIRED)
find_library(cm_library rdmacm REQUIRED)

add_library(rdmascope-dependencies INTERFACE)
target_include_directories(rdmascope-dependencies SYSTEM INTERFACE ${RDMASCOPE_PORTABLE}/usr/include
  ${RDMASCOPE_PORTABLE}/usr/include/x86_64-linux-gnu ${RDMASCOPE_PORTABLE}/usr/include/libnl3)
target_link_libraries(rdmascope-dependencies INTERFACE ${archives} ${verbs_library} ${cm_library}
  CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# The host's libibverbs has a libnl of its own, and must not be given ours.
target_link_options(rdmascope-dependencies INTERFACE -static-libstdc++ -static-libgcc
  LINKER:--exclude-libs,ALL LINKER:--as-needed LINKER:--gc-sections
  LINKER:--allow-shlib-undefined)
set(CMAKE_SKIP_RPATH ON)
set(portable_sources packaging/standalone.cpp)
