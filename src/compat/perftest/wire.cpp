#include "compat/perftest/wire.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"

namespace rdmascope::compat::perftest {
namespace {

constexpr size_t kTermsBytes = 28;

/// A page size or a cache line's.
constexpr size_t kUnitBytes = 4;

constexpr size_t kVersionBytes = 16;

constexpr std::string_view kSignature = "rdmascope";
constexpr uint32_t kLargest24Bits = 0xff'ffff;
constexpr size_t kBinaryKeyBytes = 56;
constexpr uint32_t kLargestUnit = 1 << 20;

template <typename... Numbers>
std::string pack(Numbers... numbers) {
  std::string bytes;
  const auto append = [&](uint64_t value, size_t size) {
    while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  };
  (append(numbers, sizeof numbers), ...);
  return bytes;
}

/// Takes numbers from the start of an item whose length has been checked.
template <typename... Numbers>
void unpack(std::string_view item, Numbers&... numbers) {
  const auto take = [&](size_t size) {
    uint64_t value = 0;
    for (const char byte : item.substr(0, size)) value = value << 8 | static_cast<uint8_t>(byte);
    item.remove_prefix(size);
    return value;
  };
  ((numbers = static_cast<Numbers>(take(sizeof numbers))), ...);
}

void require(bool is_sound, std::string_view expected) {
  if (!is_sound) throw out_of_step(expected);
}

Key checked(const Key& key) {
  require(key.lid <= UINT16_MAX && key.qp_number <= kLargest24Bits && key.psn <= kLargest24Bits,
          "a QP's address");
  return key;
}

double decode_figure(std::string_view item) {
  require(item.size() == kReportItemBytes, "a row of figures");
  uint64_t bits = 0;
  unpack(item, bits);
  const auto figure = std::bit_cast<double>(bits);
  require(figure >= 0 && figure < 1e15, "a row of figures");
  return figure;
}

}  // namespace

Error out_of_step(std::string_view expected) {
  return Error(control_fault(
      {.message = fmt::format("the other end is out of step: it did not send {}", expected),
       .cause = "it is another program, or was started with other options, such as -b, -a or -q",
       .remedy = "start the same program with the same options at both ends"}));
}

std::string encode_own_version() {
  std::string item = fmt::format("{}{}{}", kVersion, '\0', kSignature);
  item.resize(kVersionBytes);
  return item;
}

Version decode_version(std::string_view item) {
  const std::string_view number = item.substr(0, item.find('\0'));
  require(item.size() == kVersionBytes && number.size() < item.size() &&
              number.find_first_not_of("0123456789.") == std::string_view::npos &&
              parse_plain<double>(number),
          "perftest's version");
  return {std::string(number), item.substr(number.size() + 1).starts_with(kSignature)};
}

void require_spoken(const Version& version) {
  const auto refuse = [&](std::string cause) {
    throw Error(control_fault(
        {.kind = FaultKind::unsupported,
         .message = fmt::format("cannot speak to perftest {} at the other end", version.number),
         .cause = std::move(cause),
         .remedy = "run rdmascope there too, or a perftest of 5.70 or later that is not 6.28"}));
  };
  const double number = parse_plain<double>(version.number).value_or(0);
  if (number < 5.695) refuse("its protocol is older than any that perftest itself still speaks");
  if (std::abs(number - 6.28) < 0.005)
    refuse("that release negotiates its options in a step that its peer cannot decline");
}

std::string encode_unit(uint32_t bytes) { return pack(bytes); }

uint32_t decode_unit(std::string_view item) {
  uint32_t bytes = 0;
  if (item.size() == kUnitBytes) unpack(item, bytes);
  require(std::has_single_bit(bytes) && bytes <= kLargestUnit, "a page size");
  return bytes;
}

std::string encode_mtu(uint32_t bytes) {
  return {static_cast<char>('0' + std::countr_zero(bytes / 128)), '\0'};
}

uint32_t decode_mtu(std::string_view item) {
  require(item.size() == kMtuBytes && item[0] >= '1' && item[0] <= '5', "an MTU");
  return 128U << (item[0] - '0');
}

std::string encode_text_key(const Key& key) {
  const std::string start =
      fmt::format("{:04x}:{:04x}:{:06x}:{:06x}:{:08x}:{:016x}:", key.lid, key.read_depth,
                  key.qp_number, key.psn, key.remote_key, key.address);
  if (!key.has_gid) return start + "00000000" + '\0';
  return fmt::format("{}{:02x}:00000000:{}", start, fmt::join(key.gid, ":"), '\0');
}

Key decode_text_key(std::string_view item) {
  constexpr size_t kNumbers = 6;
  Key key{.has_gid = item.size() == kLongKeyBytes};
  require((key.has_gid || item.size() == kShortKeyBytes) && item.back() == '\0', "a QP's address");
  const std::vector<std::string> fields = split(item.substr(0, item.size() - 1), ':');
  require(fields.size() == kNumbers + (key.has_gid ? key.gid.size() + 2 : 1), "a QP's address");
  auto field = fields.begin();
  const auto read = [&]<typename Number>(Number& number, size_t digits) {
    const auto value = parse_plain<Number>(*field, 16);
    require(value && (field++)->size() == digits, "a QP's address");
    number = value.value_or(0);
  };
  read(key.lid, 4);
  read(key.read_depth, 4);
  read(key.qp_number, 6);
  read(key.psn, 6);
  read(key.remote_key, 8);
  read(key.address, 16);
  if (key.has_gid) std::ranges::for_each(key.gid, [&](uint8_t& byte) { read(byte, 2); });
  return key;
}

std::string encode_binary_key(const Key& key, const Version& peers) {
  const bool is_long = parse_plain<double>(peers.number) > 6.285;
  constexpr uint32_t kUnused = 0;  // padding, an XRC queue's number, and the index of the GID
  return pack(key.lid, key.read_depth, key.qp_number, key.psn, key.remote_key, kUnused,
              key.address) +
         (is_long ? pack(uint64_t{0}) : "") + std::string(key.gid.begin(), key.gid.end()) +
         pack(kUnused, kUnused);
}

Key decode_binary_key(std::string_view item) {
  constexpr size_t kFromGidToEnd = 24;
  require(item.size() == kBinaryKeyBytes || item.size() == kBinaryKeyBytes + sizeof(uint64_t),
          "a QP's address");
  Key key;
  uint32_t padding = 0;
  unpack(item, key.lid, key.read_depth, key.qp_number, key.psn, key.remote_key, padding,
         key.address);
  std::ranges::copy(item.substr(item.size() - kFromGidToEnd, key.gid.size()), key.gid.begin());
  return checked(key);
}

ReportItems encode_report(const Report& report, double unit_bytes) {
  const auto figure = [](double value) { return pack(std::bit_cast<uint64_t>(value)); };
  return {pack(report.size), pack(report.messages),
          figure(report.peak_bytes_per_second / unit_bytes),
          figure(report.bytes_per_second() / unit_bytes), figure(report.messages_per_second / 1e6)};
}

uint64_t decode_report_size(std::string_view item) {
  uint64_t size = UINT64_MAX;
  if (item.size() == kReportItemBytes) unpack(item, size);
  require(size <= INT32_MAX, "a row of figures");
  return size;
}

std::pair<Report, double> decode_report(const ReportItems& items) {
  Report report{.size = decode_report_size(items[0]),
                .messages_per_second = decode_figure(items[4]) * 1e6};
  require(items[1].size() == kReportItemBytes, "a row of figures");
  unpack(items[1], report.messages);
  const double peak = decode_figure(items[2]);
  const double mean = decode_figure(items[3]);
  if (mean == 0 && report.bytes_per_second() == 0) return {report, 0};
  for (const double unit_bytes : {1e9 / 8, 1024.0 * 1024}) {
    if (std::abs(mean * unit_bytes - report.bytes_per_second()) > 1e-6 * mean * unit_bytes)
      continue;
    report.peak_bytes_per_second = peak * unit_bytes;
    return {report, unit_bytes};
  }
  throw out_of_step("a bandwidth that fits its message rate");
}

std::string encode_terms(const Terms& terms) {
  return pack(terms.program, terms.connection, terms.is_client, terms.with_immediate,
              terms.is_bidirectional, terms.all_sizes, terms.is_endless, terms.joins_by_cm,
              terms.qps, terms.size, terms.seconds, terms.iterations);
}

Terms decode_terms(std::string_view item) {
  constexpr uint8_t kConnections = 3;
  require(item.size() == kTermsBytes, "its options");
  Terms terms;
  unpack(item, terms.program, terms.connection, terms.is_client, terms.with_immediate,
         terms.is_bidirectional, terms.all_sizes, terms.is_endless, terms.joins_by_cm, terms.qps,
         terms.size, terms.seconds, terms.iterations);
  require(terms.program < kPrograms.size() && terms.connection < kConnections, "its options");
  return terms;
}

}  // namespace rdmascope::compat::perftest
