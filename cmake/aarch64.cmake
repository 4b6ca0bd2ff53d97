# A toolchain file for Debian's cross compiler. AARCH64_ROOT is what `lab/platforms aarch64` prints.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES AARCH64_ROOT)

set(CMAKE_FIND_ROOT_PATH ${AARCH64_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${AARCH64_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${AARCH64_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)

# Boost is only headers, so the host's will do.
set(CMAKE_CXX_FLAGS_INIT
  "-isystem ${AARCH64_ROOT}/usr/include/aarch64-linux-gnu -idirafter /usr/include -Wno-psabi")
set(folders ${AARCH64_ROOT}/usr/lib/aarch64-linux-gnu:${AARCH64_ROOT}/lib/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${AARCH64_ROOT}/lib/aarch64-linux-gnu -Wl,-rpath-link,${folders}")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${AARCH64_ROOT})
