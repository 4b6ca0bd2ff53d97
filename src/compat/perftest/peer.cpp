#include "compat/perftest/peer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "host/limits.h"

namespace rdmascope::compat::perftest {
namespace {

std::string flag_if(bool is_given, std::string_view flag) {
  return fmt::format("{}{}", is_given ? "" : "no ", flag);
}

std::string amount_of(const Terms& terms) {
  if (terms.is_endless) return "--run_infinitely";
  return terms.iterations > 0 ? fmt::format("-n {}", terms.iterations)
                              : fmt::format("-D {}", terms.seconds);
}

std::string size_of(const Terms& terms) {
  return terms.all_sizes ? "-a" : fmt::format("-s {}", terms.size);
}

constexpr uint32_t kCacheLineBytes = 64;
// perftest's ib_write_bw sleeps for a second before it speaks.
constexpr Duration kFirstPause = 1s;

Error qps_differ(const char* message) {
  return Error(control_fault(other_count_fault(message, true, "-q")));
}

}  // namespace

std::vector<std::string> compare_terms(const Terms& own, const Terms& peers, bool needs_server) {
  constexpr uint32_t kSmallestPage = 4096;
  std::vector<std::string> fatal;
  std::vector<std::string> harmless;
  const auto compare = [&](bool matters, auto text_of) {
    if (text_of(own) == text_of(peers)) return;
    (matters ? fatal : harmless)
        .push_back(fmt::format("{} here, but {} there", text_of(own), text_of(peers)));
  };
  compare(true, [](const Terms& terms) { return kPrograms.at(terms.program).name; });
  if (fatal.empty()) {
    compare(true, [](const Terms& terms) {
      return std::to_array<std::string_view>({"-c RC", "-c UC", "-c UD"}).at(terms.connection);
    });
    compare(true, [](const Terms& terms) { return fmt::format("-q {}", terms.qps); });
    compare(true, [](const Terms& terms) { return flag_if(terms.is_bidirectional, "-b"); });
    compare(true, [](const Terms& terms) { return flag_if(terms.joins_by_cm, "-R"); });
    compare(true, [](const Terms& terms) {
      const bool sends = kPrograms.at(terms.program).op == Operation::send;
      return flag_if(terms.with_immediate, sends ? "--send_with_imm" : "--write_with_imm");
    });
    if (own.is_client == peers.is_client) fatal.emplace_back("--reversed is given at one end only");

    const Terms& client = own.is_client ? own : peers;
    const Terms& server = own.is_client ? peers : own;
    compare(needs_server || client.size > std::max(server.size, kSmallestPage), size_of);
    compare(needs_server, amount_of);
  }
  if (!fatal.empty()) {
    throw Error(
        control_fault({.message = "the two ends were started with options that disagree",
                       .cause = fmt::format("{}", fmt::join(fatal, "; ")),
                       .remedy = "start the same program with the same options at both ends"}));
  }
  for (std::string& difference : harmless)
    difference.insert(0, "the two ends' options differ, and the client's count: ");
  return harmless;
}

Error RemoteEnd::left_error(const char* step) const {
  return Error(control_fault(
      {.message = fmt::format("the other end left, and did not {}", step),
       .cause = terms_ ? "it failed, or was stopped"
                       : "it failed or was stopped, or was started with other options",
       .remedy = "read its output"}));
}

std::string RemoteEnd::read(size_t bytes, const char* step, const Allowance& allowance) {
  for (Deadline deadline = Deadline::after(test_.timeout + allowance.more);;) {
    const bool is_last_try = deadline.expired();
    if (std::optional<std::string> item = channel_->read(bytes)) return std::move(*item);
    if (channel_->is_closed()) throw left_error(step);
    if (!is_last_try) continue;
    if (allowance.is_at_work && allowance.is_at_work()) {
      deadline.renew();
      continue;
    }
    throw Error(control_fault(
        {.message = fmt::format("the other end did not {} within {}", step,
                                format_time(nanoseconds(deadline.wait()))),
         .cause = terms_ ? "it is stopped or stuck, or its host is gone"
                         : "it is stopped, waits for messages that were lost or never sent, or was "
                           "started with other options",
         .remedy = "read its output, and start both ends with the same options; if it is only "
                   "slow, raise --timeout"}));
  }
}

// The listener answers even what it cannot read, so that its peer can tell what is wrong too.
template <typename Read>
auto RemoteEnd::exchange(std::string_view item, const char* step, Read read) {
  const bool writes_first = !test_.server.empty();
  if (writes_first && !channel_->write(item)) throw left_error(step);
  auto heard = read();
  if (const auto action = std::exchange(before_answer_, nullptr); action && !writes_first) action();
  if (!writes_first && !channel_->write(item)) throw left_error(step);
  return heard;
}

std::string RemoteEnd::exchange(std::string_view item, const char* step,
                                const Allowance& allowance) {
  return exchange(item, step, [&] { return read(item.size(), step, allowance); });
}

std::vector<std::string> RemoteEnd::greet() {
  version_ =
      decode_version(exchange(encode_own_version(), "say its version", Allowance{kFirstPause}));
  require_spoken(version_);
  std::vector<std::string> warnings;
  if (is_stand_in()) {
    terms_ = decode_terms(exchange(encode_terms(test_.terms()), "say its options"));
    warnings = compare_terms(test_.terms(), *terms_, test_.needs_server());
  }
  const auto own_page = static_cast<uint32_t>(host::page_size());
  page_bytes_ =
      std::max(own_page, decode_unit(exchange(encode_unit(own_page), "say its page size")));
  exchange(encode_unit(kCacheLineBytes), "say its cache line");
  return warnings;
}

uint32_t RemoteEnd::agree_mtu(uint32_t own_bytes) {
  return std::min(own_bytes, decode_mtu(exchange(encode_mtu(own_bytes), "say its MTU")));
}

Key RemoteEnd::exchange_key(const Key& own, const char* step, const Allowance& allowance) {
  if (test_.meets_by_cm()) {
    Key key = decode_binary_key(exchange(encode_binary_key(own, version_), step, allowance));
    key.has_gid = own.has_gid;
    return key;
  }
  const Key key = decode_text_key(exchange(encode_text_key(own), step, [&] {
    // A row of figures in its place is shorter, and starts with a zero.
    std::string item = read(1, step, allowance);
    if (item[0] == '\0') throw out_of_step("a QP's address");
    item += read(kShortKeyBytes - 1, step, {});
    return item.back() == '\0' ? item : item + read(kLongKeyBytes - kShortKeyBytes, step, {});
  }));
  if (key.has_gid == own.has_gid) return key;
  throw Error(control_fault(
      {.message =
           fmt::format("{} end addresses its port by GID, and {} end does not",
                       own.has_gid ? "this" : "the other", own.has_gid ? "the other" : "this"),
       .cause = "-x is given at one end only, or one port is Ethernet and the other InfiniBand",
       .remedy = "give -x at both ends or at neither, and name ports of one kind with -d"}));
}

// Only the order of its keys shows how many QPs perftest has.
void RemoteEnd::exchange_keys(const std::vector<Key>& own) {
  const bool is_first = keys_.empty();
  own_key_ = own.front();
  for (size_t index = 0; index < own.size(); ++index) {
    const Key key = exchange_key(own[index], "give its QPs' addresses", {});
    if (is_first && index > 0 && key.qp_number == keys_.front().qp_number)
      throw qps_differ("the other end has fewer QPs");
    if (is_first) keys_.push_back(key);
    if (key.qp_number != keys_[index].qp_number) throw qps_differ("the other end has other QPs");
  }
}

void RemoteEnd::barrier(const char* step, const Allowance& allowance) {
  if (exchange_key(own_key_, step, allowance).qp_number != keys_.front().qp_number)
    throw qps_differ("the other end has other QPs");
}

Report RemoteEnd::exchange_reports(const Report& own, const Allowance& allowance, bool is_one_way) {
  // A passive perftest sends whatever is in its memory.
  const bool is_heeded = !is_one_way || test_.side == Side::server;
  ReportItems items = encode_report(own, test_.unit_bytes());
  for (std::string& item : items) {
    item = exchange(item, "give its figures", allowance);
    if (is_heeded && &item == items.data()) decode_report_size(item);
  }
  if (!is_heeded) return {};
  const auto [report, unit_bytes] = decode_report(items);
  unit_bytes_ = unit_bytes;
  return report;
}

}  // namespace rdmascope::compat::perftest
