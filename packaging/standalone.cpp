// Only the portable build has this file. It keeps the libraries inside the program from the host's
// copies of their plug-ins and settings, which belong to other releases.
#include <openssl/crypto.h>

#include <cstdlib>

namespace {

[[gnu::constructor]] void leave_the_hosts_plugins_alone() {
  setenv("HWLOC_PLUGINS_PATH", "", 1);
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

}  // namespace

// hwloc asks udev only for the models of disks, and goes without if udev_new gives nothing.
extern "C" {
void* udev_new() { return nullptr; }
void udev_unref() {}
void udev_device_new_from_subsystem_sysname() {}
void udev_device_get_property_value() {}
void udev_device_unref() {}
}
