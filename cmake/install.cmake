install(TARGETS rdmascope)

# The old tools' names, as links: in the build tree too, where the tests use them.
set(stand_in_directory ${CMAKE_INSTALL_LIBEXECDIR}/rdmascope)
file(RELATIVE_PATH installed_program
  ${CMAKE_INSTALL_FULL_LIBEXECDIR}/rdmascope ${CMAKE_INSTALL_FULL_BINDIR}/rdmascope)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec ${PROJECT_BINARY_DIR}/links)
foreach(name cmtime ucmatose cmatose rdma_resource_lat ib_write_bw ib_read_bw ib_send_bw
    ib_atomic_bw ib_write_lat ib_read_lat ib_send_lat ib_atomic_lat)
  file(CREATE_LINK ../rdmascope ${PROJECT_BINARY_DIR}/libexec/${name} SYMBOLIC)
  file(CREATE_LINK ${installed_program} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/links/ DESTINATION ${stand_in_directory})

# The program writes its own man page and completions, so a cross build goes without.
function(rdmascope_install_manual format name destination)
  set(file ${PROJECT_BINARY_DIR}/manual/${format}/${name})
  add_custom_command(TARGET rdmascope POST_BUILD BYPRODUCTS ${file}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/manual/${format}
    COMMAND rdmascope manual --format ${format} --output ${file})
  install(FILES ${file} DESTINATION ${destination})
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  rdmascope_install_manual(man rdmascope.1 ${CMAKE_INSTALL_MANDIR}/man1)
  rdmascope_install_manual(bash rdmascope ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  rdmascope_install_manual(zsh _rdmascope ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
if(RDMASCOPE_PORTABLE)
  install(DIRECTORY ${RDMASCOPE_PORTABLE}/usr/share/doc/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/bundled
    FILES_MATCHING PATTERN copyright PATTERN examples EXCLUDE)
endif()
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES packaging/mesh.sbatch packaging/mesh-job.yaml
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
install(FILES packaging/rdmascope.service DESTINATION lib/systemd/system)
install(PROGRAMS scripts/check-hardware DESTINATION ${CMAKE_INSTALL_DATADIR}/rdmascope)
