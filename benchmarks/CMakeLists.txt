# A program for each file: bare_connect.cpp becomes bare-connect.
file(GLOB programs CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  string(REPLACE "_" "-" name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE rdmascope-core)
endforeach()
