#include "host/ethtool.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cstring>
#include <vector>

#include "base/handle.h"
#include "host/sysfs.h"

namespace rdmascope::host {
namespace {

/// One of ethtool's structures, with room for the array in which it ends.
template <typename Header>
class EthtoolRequest {
 public:
  EthtoolRequest(uint32_t command, size_t array_bytes)
      : words_((sizeof(Header) + array_bytes) / sizeof(uint64_t) + 1) {
    (*this)->cmd = command;
  }

  Header* operator->() { return reinterpret_cast<Header*>(words_.data()); }
  bool send(int socket, const std::string& interface) {
    ifreq request{};
    interface.copy(request.ifr_name, sizeof request.ifr_name - 1);
    request.ifr_data = reinterpret_cast<char*>(words_.data());
    return ioctl(socket, SIOCETHTOOL, &request) == 0;
  }

 private:
  std::vector<uint64_t> words_;
};

Counters read_driver_counters(const std::string& interface) {
  const Descriptor handle(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  EthtoolRequest<ethtool_sset_info> sizes(ETHTOOL_GSSET_INFO, sizeof(uint32_t));
  sizes->sset_mask = uint64_t{1} << ETH_SS_STATS;
  if (!handle || !sizes.send(handle.get(), interface) || sizes->sset_mask == 0) return {};

  // The kernel writes as many as there are by then, and more queues bring more counters.
  const uint32_t count = sizes->data[0];
  const size_t room = 2 * size_t{count} + 16'384;
  EthtoolRequest<ethtool_gstrings> names(ETHTOOL_GSTRINGS, room * ETH_GSTRING_LEN);
  names->string_set = ETH_SS_STATS;
  EthtoolRequest<ethtool_stats> values(ETHTOOL_GSTATS, room * sizeof(uint64_t));
  if (!names.send(handle.get(), interface) || !values.send(handle.get(), interface) ||
      names->len != count || values->n_stats != count)
    return {};

  Counters counters;
  for (size_t index = 0; index < count; ++index) {
    const char* name = reinterpret_cast<const char*>(names->data) + index * ETH_GSTRING_LEN;
    counters[std::string(name, strnlen(name, ETH_GSTRING_LEN))] = values->data[index];
  }
  return counters;
}

}  // namespace

Counters read_ethtool_counters(const std::string& interface) {
  constexpr std::string_view kLower = "lower_";
  Counters counters = read_driver_counters(interface);
  if (!counters.empty()) return counters;
  for (const std::string& entry : list_directory("/sys/class/net/" + interface)) {
    if (!entry.starts_with(kLower)) continue;
    for (const auto& [name, value] : read_ethtool_counters(entry.substr(kLower.size())))
      counters[name] += value;
  }
  return counters;
}

}  // namespace rdmascope::host
