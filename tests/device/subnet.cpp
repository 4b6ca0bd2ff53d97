#include "subnet.h"

#include <arpa/inet.h>
#include <sched.h>
#include <sys/mount.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "settings.h"

namespace rdmascope::test_device::subnet {
namespace {

constexpr unsigned kNoHost = 254;

const char* description_directory() { return std::getenv("TEST_DEVICE_INFINIBAND"); }

// The lab ends each host's hardware address with its number.
unsigned own_host() {
  static const unsigned host = [] {
    std::string address;
    if (!(std::ifstream("/sys/class/net/net0/address") >> address))
      reject_setting("a host without net0");
    return static_cast<unsigned>(std::stoul(address.substr(address.rfind(':') + 1), nullptr, 16));
  }();
  return host;
}

Port parse_port(const std::string& line) {
  std::istringstream fields(line);
  Port port;
  std::string gid;
  fields >> port.host >> port.rail >> port.name >> port.lid >> gid >> port.state >> port.lanes >>
      port.requires_grh >> port.delay_ns;
  if (!fields || inet_pton(AF_INET6, gid.c_str(), port.gid.raw) != 1) reject_setting(line);
  for (uint16_t key = 0; fields >> key;) port.keys.push_back(key);
  return port;
}

in_addr address_on_rail(unsigned rail, unsigned partition, unsigned host) {
  return {htonl(10U << 24 | rail << 16 | (partition & 0xff) << 8 | host)};
}

bool is_same_partition(uint16_t one, uint16_t other) {
  return (one & ~kFullMember) != 0 && ((one ^ other) & ~kFullMember) == 0;
}

// In a mount namespace of the process's own, so that every way of reading sysfs sees the same.
[[gnu::constructor]] void mount_played_sysfs() {
  if (!is_played()) return;
  const std::string tree = description_directory() + ("/host" + std::to_string(own_host()));
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
      mount(tree.c_str(), "/sys/class/infiniband", nullptr, MS_BIND, nullptr) != 0) {
    reject_setting(tree + ", which root must mount");
  }
  for (const std::string& root : words_of("TEST_DEVICE_SYSFS")) {
    for (const std::string part : {"/bus/pci/devices", "/module"}) {
      if (mount((root + part).c_str(), ("/sys" + part).c_str(), nullptr, MS_BIND, nullptr) != 0)
        reject_setting(root + part);
    }
  }
}

}  // namespace

bool Port::has_gid(const void* raw) const { return std::memcmp(gid.raw, raw, sizeof gid.raw) == 0; }

std::optional<uint16_t> Port::index_of(uint16_t key) const {
  std::optional<uint16_t> found;
  for (size_t index = 0; index < keys.size(); ++index) {
    if (is_same_partition(keys[index], key) && (!found || keys[index] > keys[*found])) {
      found = static_cast<uint16_t>(index);
    }
  }
  return found;
}

bool Port::reaches(const Port& peer, uint16_t key) const {
  const auto index = peer.index_of(key);
  return rail == peer.rail && state == IBV_PORT_ACTIVE && peer.state == IBV_PORT_ACTIVE && index &&
         ((key | peer.keys[*index]) & kFullMember) != 0;
}

in_addr Port::address(uint16_t key) const { return address_on_rail(rail, key, host); }

in_addr Port::nowhere() const { return address_on_rail(rail, 0, kNoHost); }

uint16_t Port::key_at(in_addr own_address) const {
  for (const uint16_t key : keys) {
    if (address(key).s_addr == own_address.s_addr) return keys[index_of(key).value_or(0)];
  }
  return 0;
}

bool is_played() { return description_directory() != nullptr; }

const std::vector<Port>& ports() {
  static const auto& all = *new std::vector<Port>([] {
    std::vector<Port> read;
    if (!is_played()) return read;
    std::ifstream table(std::string(description_directory()) + "/ports");
    for (std::string line; std::getline(table, line);) read.push_back(parse_port(line));
    if (read.empty()) reject_setting(description_directory());
    return read;
  }());
  return all;
}

bool is_own(const Port& port) { return port.host == own_host(); }

const Port* port_of(const ibv_context* context) {
  if (context == nullptr) return nullptr;
  const auto found = std::ranges::find_if(ports(), [&](const Port& port) {
    return is_own(port) && port.name == context->device->name;
  });
  return found == ports().end() ? nullptr : &*found;
}

const Port* port_at(in_addr address) {
  const uint32_t value = ntohl(address.s_addr);
  const auto found = std::ranges::find_if(ports(), [&](const Port& port) {
    return port.rail == (value >> 16 & 0xff) && port.host == (value & 0xff);
  });
  return found == ports().end() ? nullptr : &*found;
}

int keep_own_devices(ibv_device** list) {
  std::vector<ibv_device*> kept;
  for (ibv_device** entry = list; *entry != nullptr; ++entry) {
    char* name = (*entry)->name;
    // The management port.
    if (name == "rxe" + std::to_string(own_host() - 1)) kept.push_back(*entry);
    for (const Port& port : ports()) {
      const std::string in_kernel =
          "ib" + std::to_string(port.rail) + "_host" + std::to_string(port.host);
      if (!is_own(port) || (name != in_kernel && name != port.name)) continue;
      std::snprintf(name, IBV_SYSFS_NAME_MAX, "%s", port.name.c_str());
      kept.push_back(*entry);
    }
  }
  *std::ranges::copy(kept, list).out = nullptr;
  return static_cast<int>(kept.size());
}

}  // namespace rdmascope::test_device::subnet
