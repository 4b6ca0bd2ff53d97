#include "verbs/port.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/text.h"
#include "host/sysfs.h"
#include "host/threads.h"
#include "verbs/newer_calls.h"

namespace rdmascope::verbs {
namespace {

// Both by the position of the one bit that is set: SDR, DDR, QDR, FDR10, FDR, EDR, HDR, NDR, XDR.
constexpr std::array kLaneRates{2.5e9, 5e9, 10e9, 10e9, 14e9, 25e9, 50e9, 100e9, 200e9};
constexpr std::array kLanes{1, 4, 8, 12, 2};
constexpr uint8_t kQdr = 4;
constexpr uint8_t kFdr = 16;

// Through Linux 6.12 an EFA shows this, whatever it has.
constexpr double kEfaPlaceholder = 100e9;

// With the preamble and the gap between frames, over IPv4.
constexpr double kRoceOverhead = 82;
constexpr double kInfinibandOverhead = 26;
constexpr double kEthernetOverhead = 38;
constexpr double kTcpIpHeaders = 40;

// The rate of InfiniBand before FDR10 counts the bits of its line code.
double data_share_of(uint8_t speed) {
  if (speed == kFdr) return 14.0625 / 14 * 64 / 66;
  return speed != 0 && speed <= kQdr ? 0.8 : 1;
}

std::string link_layer_of(const Port& port) {
  if (port.is_iwarp) return "iWARP";
  if (port.attributes.link_layer == IBV_LINK_LAYER_UNSPECIFIED) return "unspecified";  // EFA
  return port.is_roce() ? "Ethernet" : "InfiniBand";
}

}  // namespace

double line_rate_from(Fabric fabric, const RateReadings& readings) {
  if (readings.effective > 0) return readings.effective;
  if (fabric == Fabric::infiniband) return readings.of_lanes;
  if (fabric == Fabric::efa) return readings.of_lanes == kEfaPlaceholder ? 0 : readings.of_lanes;
  if (readings.of_interface > 0) return readings.of_interface;
  return readings.has_true_lanes ? readings.of_lanes : 0;
}

double rate_of_lanes(uint8_t width, uint32_t speed) {
  const auto lanes = static_cast<size_t>(std::countr_zero(width));
  const auto lane = static_cast<size_t>(std::countr_zero(speed));
  return lanes < kLanes.size() && lane < kLaneRates.size() ? kLanes[lanes] * kLaneRates[lane] : 0;
}

double rate_of_interface(const std::string& interface) {
  if (interface.empty()) return 0;
  // An unknown speed reads -1, and on old kernels 2^32 - 1.
  const auto megabits = host::read_number(host::interface_directory(interface) / "speed");
  return megabits < UINT32_MAX ? static_cast<double>(megabits.value_or(0)) * 1e6 : 0;
}

double rate_of_one_cable(const std::string& interface) {
  double fastest = 0;
  for (const std::string& lower : host::interfaces_under(interface))
    fastest = std::max(fastest, rate_of_one_cable(lower));
  return fastest > 0 ? fastest : rate_of_interface(interface);
}

double effective_rate(ibv_context& context, uint8_t port) {
  const auto& query = newer::kQueryPortSpeed;
  uint64_t hundreds_of_megabits = 0;
  if (!query || query(&context, port, &hundreds_of_megabits) != 0) return 0;
  return static_cast<double>(hundreds_of_megabits) * 1e8;
}

double Port::payload_ceiling(uint32_t mtu, uint32_t more_header_bytes) const {
  const double packet = mtu + more_header_bytes;
  switch (fabric()) {
    case Fabric::roce: return line_rate * mtu / (packet + kRoceOverhead);
    case Fabric::infiniband:
      return line_rate * data_share_of(attributes.active_speed) * mtu /
             (packet + kInfinibandOverhead);
    case Fabric::iwarp: {
      // TCP cuts the stream by the interface's MTU.
      const auto frame = host::read_number(host::interface_directory(interface) / "mtu");
      if (!frame) return line_rate;
      const auto bytes = static_cast<double>(*frame);
      return line_rate * (bytes - kTcpIpHeaders) / (bytes + kEthernetOverhead);
    }
    case Fabric::efa: break;  // Its headers are not published.
  }
  return line_rate;
}

host::Address Gid::address() const {
  sockaddr_in6 address{.sin6_family = AF_INET6};
  std::memcpy(&address.sin6_addr, value.raw, sizeof value.raw);
  return host::Address::from(reinterpret_cast<const sockaddr&>(address))
      .value_or(host::Address::any(AF_INET6))
      .on_interface(interface);
}

std::string_view Gid::type_name() const {
  if (type == IBV_GID_TYPE_IB) return "IB";
  return type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1" : "RoCE v2";
}

Fabric Port::fabric() const {
  if (is_iwarp) return Fabric::iwarp;
  if (attributes.link_layer == IBV_LINK_LAYER_UNSPECIFIED) return Fabric::efa;
  return is_roce() ? Fabric::roce : Fabric::infiniband;
}

const Provider& Port::provider() const {
  const Provider& known = provider_of(limits);
  // Old kernels give a software device no vendor.
  return known.name == "other" && is_software() ? provider_named(is_iwarp ? "siw" : "rxe") : known;
}

bool Port::is_software() const {
  if (provider_of(limits).is_software) return true;
  const std::filesystem::path directory = host::device_directory(device);
  std::error_code ignored;
  // Soft-RoCE names its interface in `parent`. Soft-iWARP has no bus under it.
  return exists(directory / "parent", ignored) ||
         (is_iwarp && exists(directory, ignored) && !exists(directory / "device", ignored));
}

bool Port::has_address(const host::Address& address) const {
  return std::ranges::any_of(addresses,
                             [&](const auto& own) { return own.address.same_host(address); });
}

std::optional<uint16_t> Port::index_of_partition(uint16_t partition) const {
  for (const int key : {partition | kFullMember, +partition}) {
    const auto found = std::ranges::find(partition_keys, key);
    if (found != partition_keys.end()) return static_cast<uint16_t>(found - partition_keys.begin());
  }
  return {};
}

uint32_t Port::mtu_bytes() const { return bytes_of(attributes.active_mtu); }

host::PortFacts Port::describe() const {
  host::PortFacts facts{.name = device,
                        .port = number,
                        .state = lower_case(ibv_port_state_str(attributes.state)),
                        .link_layer = link_layer_of(*this),
                        .link_bits_per_second = line_rate,
                        .mtu_bytes = mtu_bytes(),
                        .lid = attributes.lid,
                        .firmware = limits.fw_ver,
                        .vendor_id = limits.vendor_id,
                        .part_id = limits.vendor_part_id,
                        .software = is_software(),
                        .limits = {{"max_qp", limits.max_qp},
                                   {"max_qp_wr", limits.max_qp_wr},
                                   {"max_cq", limits.max_cq},
                                   {"max_cqe", limits.max_cqe},
                                   {"max_mr", limits.max_mr},
                                   {"max_mr_bytes", limits.max_mr_size},
                                   {"max_pd", limits.max_pd},
                                   {"max_srq", limits.max_srq},
                                   {"max_qp_rd_atom", limits.max_qp_rd_atom},
                                   {"max_message_bytes", attributes.max_msg_sz}},
                        .numa_node = host::numa_node_of(device)};
  if (facts.state.starts_with("port_")) facts.state.erase(0, 5);
  if (cables > 1) facts.cables = cables;
  if (!interface.empty()) facts.interface = interface;
  return facts;
}

ibv_mtu mtu_of(uint64_t bytes) {
  for (const ibv_mtu mtu : {IBV_MTU_4096, IBV_MTU_2048, IBV_MTU_1024, IBV_MTU_512}) {
    if (bytes >= bytes_of(mtu)) return mtu;
  }
  return IBV_MTU_256;
}

}  // namespace rdmascope::verbs
