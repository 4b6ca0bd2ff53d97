#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "datapath/transport.h"

namespace rdmascope::datapath {

struct Message {
  Operation op = Operation::send;
  uint32_t size = 0;

  bool is_atomic() const { return (set_of(op) & kAtomics) != 0; }
  bool fetches() const { return (set_of(op) & kFetches) != 0; }
  bool takes_receive() const { return op == Operation::send || op == Operation::write_imm; }
};

/// A sequence of messages that each QP repeats. A message's number says where in it that one is.
class Mix {
 public:
  struct Entry : Message {
    uint32_t count = 1;
  };
  static constexpr uint32_t kLongestPeriod = 65'536;

  /// Reads "write:64K*7,write-imm:256". Throws a usage error that names `option`.
  explicit Mix(const std::string& text, std::string_view option = "--mix");

  const std::vector<Entry>& entries() const { return entries_; }
  uint64_t period() const { return entry_at_.size(); }
  const Message& at(uint64_t number) const { return entries_[entry_at_[number % period()]]; }
  /// As set_of() gives them.
  unsigned operations() const;
  uint32_t largest_size() const;
  double mean_size() const;

  /// How many of the messages before this number are of that entry.
  uint64_t count_before(size_t entry, uint64_t number) const;
  /// Likewise, how many take a receive.
  uint64_t receives_before(uint64_t number) const {
    return number / period() * receiving_.size() + receives_before_[number % period()];
  }
  /// The number of the message that takes this receive, counted from 0. Some message must take one.
  uint64_t taker_of(uint64_t receive) const {
    return receive / receiving_.size() * period() + receiving_[receive % receiving_.size()];
  }

 private:
  std::vector<Entry> entries_;
  // By the place in one period.
  std::vector<uint8_t> entry_at_;
  std::vector<uint32_t> receives_before_;
  /// The places that take a receive.
  std::vector<uint32_t> receiving_;
};

}  // namespace rdmascope::datapath
