# scripts/setup installs all of these on Debian.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
pkg_check_modules(RDMA REQUIRED IMPORTED_TARGET libibverbs librdmacm)
pkg_check_modules(SYSTEM REQUIRED IMPORTED_TARGET libcap libnl-3.0 hwloc>=2.1)

add_library(rdmascope-dependencies INTERFACE)
target_link_libraries(rdmascope-dependencies INTERFACE
  PkgConfig::RDMA PkgConfig::SYSTEM Threads::Threads CLI11::CLI11 fmt::fmt
  nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus OpenSSL::Crypto ${CMAKE_DL_LIBS})
