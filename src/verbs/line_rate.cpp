#include "verbs/line_rate.h"

#include <array>
#include <bit>

#include "host/sysfs.h"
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

}  // namespace rdmascope::verbs
