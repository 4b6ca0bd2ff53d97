#include "model_ports.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include "settings.h"

namespace rdmascope::test_device::model_ports {
namespace {

// tests/support/infiniband.py gives the hosts these addresses.
in_addr address_on_rail(unsigned rail, unsigned partition, unsigned host) {
  return {htonl(10U << 24 | rail << 16 | (partition & 0xff) << 8 | host)};
}

/// As librdmacm does, this opens a device once and keeps a PD on it.
ibv_pd* shared_pd_of(const Port& port) {
  static std::mutex mutex;
  static auto& opened = *new std::map<std::pair<pid_t, const Port*>, ibv_pd*>;
  const std::lock_guard lock(mutex);
  ibv_pd*& pd = opened[{getpid(), &port}];
  if (pd != nullptr) return pd;
  for (ibv_device** device = ibv_get_device_list(nullptr); *device != nullptr; ++device) {
    if (port.name == (*device)->name) pd = ibv_alloc_pd(ibv_open_device(*device));
  }
  if (pd == nullptr) reject_setting(port.name);
  return pd;
}

}  // namespace

const std::vector<Port>& all() {
  static const auto& ports = *new std::vector<Port>([] {
    const char* directory = std::getenv("ADAPTER_MODEL");
    std::vector<Port> read = directory ? adapter::read_ports(directory) : std::vector<Port>();
    std::erase_if(read, [](const Port& port) { return port.is_roce; });
    return read;
  }());
  return ports;
}

bool is_own(const Port& port) {
  std::array<char, 64> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data() == "host" + std::to_string(port.host);
}

std::optional<uint16_t> index_of(const Port& port, uint16_t key) {
  std::optional<uint16_t> found;
  for (size_t index = 0; index < port.keys.size(); ++index) {
    if (adapter::is_same_partition(port.keys[index], key) &&
        (!found || port.keys[index] > port.keys[*found])) {
      found = static_cast<uint16_t>(index);
    }
  }
  return found;
}

bool reaches(const Port& port, const Port& peer, uint16_t key) {
  const auto index = index_of(peer, key);
  return port.is_cabled_to(peer) && index && adapter::keys_match(key, peer.keys[*index]);
}

in_addr address_of(const Port& port, uint16_t key) {
  return address_on_rail(port.rail, key, port.host);
}

in_addr nowhere() { return address_on_rail(0, 0, 254); }

const Port* port_at(const sockaddr& address) {
  if (address.sa_family != AF_INET) return nullptr;
  const in_addr wanted = reinterpret_cast<const sockaddr_in&>(address).sin_addr;
  const auto partition = static_cast<uint16_t>(ntohl(wanted.s_addr) >> 8 & 0xff);
  const auto found = std::ranges::find(
      all(), wanted.s_addr, [&](const Port& port) { return address_of(port, partition).s_addr; });
  return found == all().end() ? nullptr : &*found;
}

uint16_t key_at(const Port& port, in_addr address) {
  for (const uint16_t key : port.keys) {
    if (address_of(port, key).s_addr == address.s_addr)
      return port.keys[index_of(port, key).value_or(0)];
  }
  return 0;
}

void attach(rdma_cm_id& id) {
  const Port* own = port_at(id.route.addr.src_addr);
  if (own == nullptr || id.verbs == nullptr || id.verbs->device->name == own->name) return;
  id.pd = shared_pd_of(*own);
  id.verbs = id.pd->context;
}

}  // namespace rdmascope::test_device::model_ports
