# What cpack makes: a .deb for this system or, from the portable build, packages for any.
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The rdmascope maintainers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION "Times each step of connection set-up, each verbs object, and SEND, WRITE,
READ and atomic traffic, with percentiles, deadlines and the cause of every failure.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ibverbs-providers)

if(RDMASCOPE_PORTABLE)
  set(CPACK_GENERATOR DEB RPM)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28), libibverbs1 (>= 22), librdmacm1 (>= 22)")
  set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
  set(CPACK_RPM_PACKAGE_LICENSE "Apache-2.0 AND BSD-3-Clause AND MIT AND BSL-1.0 AND LGPL-2.1-only")
  set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
  # These folders belong to the system, and the hardware check's Python is not needed to install.
  set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/libexec /usr/lib/systemd
    /usr/lib/systemd/system /usr/share/man /usr/share/man/man1 /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/zsh)
  set(CPACK_RPM_SPEC_MORE_DEFINE "%global __requires_exclude_from ^/usr/share/")
else()
  set(CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
