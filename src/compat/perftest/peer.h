#pragma once

#include <vector>

#include "compat/perftest/channel.h"
#include "compat/perftest/wire.h"

namespace rdmascope::compat::perftest {

/// Throws, naming each, for differences between the two ends' options that would spoil the run.
/// It gives a warning for the others, since scripts often start a passive server with few options.
std::vector<std::string> compare_terms(const Terms& own, const Terms& peers, bool needs_server);

/// How long the peer may be silent beyond --timeout, since the wire has no heartbeat.
struct Allowance {
  Duration more{};
  /// Asked when that time is up. While it says so, the wait goes on.
  std::function<bool()> is_at_work;
};

/// The other end, and the steps of perftest's wire. In each the end with HOST writes first.
class RemoteEnd {
 public:
  RemoteEnd(const Test& test, std::unique_ptr<ItemChannel> channel)
      : test_(test), channel_(std::move(channel)) {}

  /// Versions and page sizes, and with a stand-in the options. Gives the warnings about those.
  std::vector<std::string> greet();
  uint32_t agree_mtu(uint32_t own_bytes);
  /// A barrier before there are QPs.
  void meet() { exchange_key({}, "connect its QPs", {}); }
  /// Once this has been called, each QP's key must stay the same.
  void exchange_keys(const std::vector<Key>& own);
  /// Where perftest exchanges the first QP's key only to wait for its peer. `step` is what the peer
  /// must do to get there: "finish its run".
  void barrier(const char* step, const Allowance& allowance = {});
  /// The listener calls `action` once, while its peer waits for the next answer.
  void before_next_answer(std::function<void()> action) { before_answer_ = std::move(action); }
  /// Gives the peer's row, or with `is_one_way` on a client nothing of use.
  Report exchange_reports(const Report& own, const Allowance& allowance, bool is_one_way);

  bool is_stand_in() const { return version_.is_stand_in; }
  const std::string& version() const { return version_.number; }
  uint32_t page_bytes() const { return page_bytes_; }
  const std::vector<Key>& keys() const { return keys_; }
  /// What the peer said of its options; perftest says nothing.
  const std::optional<Terms>& terms() const { return terms_; }
  /// Of the unit in which it prints bandwidth; 0 until its row has shown that.
  double unit_bytes() const { return unit_bytes_; }
  bool has_left() const { return channel_->is_closed(); }
  bool has_moved_on() const { return channel_->has_input() || has_left(); }

 private:
  template <typename Read>
  auto exchange(std::string_view item, const char* step, Read read);
  std::string exchange(std::string_view item, const char* step, const Allowance& allowance = {});
  Key exchange_key(const Key& own, const char* step, const Allowance& allowance);
  std::string read(size_t bytes, const char* step, const Allowance& allowance);
  Error left_error(const char* step) const;

  const Test& test_;
  std::unique_ptr<ItemChannel> channel_;
  std::function<void()> before_answer_;
  Version version_;
  std::optional<Terms> terms_;
  uint32_t page_bytes_ = 0;
  double unit_bytes_ = 0;
  Key own_key_;
  std::vector<Key> keys_;
};

}  // namespace rdmascope::compat::perftest
