install(TARGETS rdmascope)

# The old tools' names, as links: in the build tree too, where the tests use them.
set(stand_in_directory ${CMAKE_INSTALL_LIBEXECDIR}/rdmascope)
file(RELATIVE_PATH installed_program
  ${CMAKE_INSTALL_FULL_LIBEXECDIR}/rdmascope ${CMAKE_INSTALL_FULL_BINDIR}/rdmascope)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec ${PROJECT_BINARY_DIR}/links)
foreach(name cmtime ucmatose cmatose rdma_resource_lat)
  file(CREATE_LINK ../rdmascope ${PROJECT_BINARY_DIR}/libexec/${name} SYMBOLIC)
  file(CREATE_LINK ${installed_program} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/links/ DESTINATION ${stand_in_directory})
