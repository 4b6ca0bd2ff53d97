#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "datapath/transport.h"

// The items that perftest's two ends exchange. Numbers are big-endian. Each decoder throws for
// bytes that no release would send at that step.

namespace rdmascope::compat::perftest {

using datapath::Operation;

/// One of the eight.
struct Program {
  std::string_view name;
  Operation op;
  bool is_latency;
};

inline constexpr auto kPrograms = std::to_array<Program>({
    {"ib_write_bw", Operation::write, false},
    {"ib_read_bw", Operation::read, false},
    {"ib_send_bw", Operation::send, false},
    {"ib_atomic_bw", Operation::fetch_add, false},
    {"ib_write_lat", Operation::write, true},
    {"ib_read_lat", Operation::read, true},
    {"ib_send_lat", Operation::send, true},
    {"ib_atomic_lat", Operation::fetch_add, true},
});

/// The release whose wire and tables these are: perftest 25.01.
constexpr std::string_view kVersion = "6.24";

/// For an item of another step, which is how most differences in the options show.
Error out_of_step(std::string_view expected);

struct Version {
  std::string number;
  /// The rest of the item, which perftest leaves empty and never reads, names this program.
  bool is_stand_in = false;
};
std::string encode_own_version();
Version decode_version(std::string_view item);
/// Throws, with the reason, for a release whose wire is another.
void require_spoken(const Version& version);

std::string encode_unit(uint32_t bytes);
uint32_t decode_unit(std::string_view item);

constexpr size_t kMtuBytes = 2;
std::string encode_mtu(uint32_t bytes);
uint32_t decode_mtu(std::string_view item);

/// What the peer needs of one QP. Exchanging it is also the barrier.
struct Key {
  uint32_t lid = 0;
  uint32_t read_depth = 0;
  uint32_t qp_number = 0;
  uint32_t psn = 0;
  uint32_t remote_key = 0;
  uint64_t address = 0;
  bool has_gid = false;
  std::array<uint8_t, 16> gid{};

  bool operator==(const Key&) const = default;
};
/// Over TCP it is text, which goes on after so many bytes if it has a GID.
constexpr size_t kShortKeyBytes = 59;
constexpr size_t kLongKeyBytes = 108;
std::string encode_text_key(const Key& key);
Key decode_text_key(std::string_view item);
/// Over rdma_cm. This form does not tell whether its GID counts. From 6.29 on it has one more
/// field, also for an older peer.
std::string encode_binary_key(const Key& key, const Version& peers = {});
Key decode_binary_key(std::string_view item);

/// A row of bandwidth. A passive end's is empty.
struct Report {
  uint64_t size = 0;
  uint64_t messages = 0;
  double peak_bytes_per_second = 0;
  double messages_per_second = 0;

  double bytes_per_second() const { return messages_per_second * static_cast<double>(size); }
};
constexpr size_t kReportItemBytes = 8;
using ReportItems = std::array<std::string, 5>;
/// Its bandwidths go in the sender's unit, of so many bytes a second.
ReportItems encode_report(const Report& report, double unit_bytes);
/// The mean over the message rate tells that unit, which it also gives; 0 for an empty row.
std::pair<Report, double> decode_report(const ReportItems& items);
/// The first item. A key in its place is refused at once.
uint64_t decode_report_size(std::string_view item);

/// The options that two stand-ins tell each other. perftest has no such step.
struct Terms {
  uint8_t program = 0;     // in kPrograms
  uint8_t connection = 0;  // RC, UC, UD
  bool is_client = false;
  bool with_immediate = false;
  bool is_bidirectional = false;
  bool all_sizes = false;
  bool is_endless = false;
  bool joins_by_cm = false;
  uint32_t qps = 1;
  uint32_t size = 0;  // the largest
  uint32_t seconds = 0;
  uint64_t iterations = 0;

  bool operator==(const Terms&) const = default;
};
std::string encode_terms(const Terms& terms);
Terms decode_terms(std::string_view item);

}  // namespace rdmascope::compat::perftest
