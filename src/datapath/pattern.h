#pragma once

#include <optional>
#include <span>

#include "memory/source.h"

namespace rdmascope::datapath {

/// Which message. Its bytes depend on all three, so one that is stale, repeated, reflected or on
/// the wrong QP differs from the one expected.
struct MessageId {
  Side source = Side::client;
  uint32_t qp = 0;
  uint64_t number = 0;
};

void fill_pattern(std::span<std::byte> bytes, const MessageId& message);

struct Difference {
  size_t offset = 0;
  std::byte found{};
  std::byte expected{};
};

/// The first byte that is not the pattern's.
std::optional<Difference> compare_pattern(std::span<const std::byte> bytes,
                                          const MessageId& message);

/// A WRITE's last byte: from 1 to 127 in turn, so never that of fresh memory, nor the inverse of
/// another marker.
constexpr unsigned kMarkers = 127;
constexpr uint8_t marker_of(uint64_t number) { return static_cast<uint8_t>(1 + number % kMarkers); }

/// Fills one thread's messages, counts those that it has checked, and keeps the place of the first
/// damage.
class Verifier {
 public:
  /// `noun` is what the errors call a MessageId's `qp`.
  explicit Verifier(std::string_view noun = "QP") : noun_(noun) {}
  /// For messages of up to `size` bytes in such memory. It must outlive the Verifier.
  Verifier(const memory::Options& memory, size_t size)
      : noun_("QP"), memory_(&memory), staging_(memory.source().cpu_may_touch ? 0 : size) {}

  void fill(std::span<std::byte> bytes, const MessageId& message);

  /// Each of these counts one message, and says whether it is intact.
  bool check(std::span<const std::byte> bytes, const MessageId& message);
  bool check_length(uint64_t found, uint64_t expected, const MessageId& message);
  /// The last of `bytes` is a marker, which was seen as `marker`.
  bool check_marked(std::span<const std::byte> bytes, uint8_t marker, uint8_t expected_marker,
                    const MessageId& message);
  /// What an atomic fetched, which is its own number.
  bool check_fetched(const std::byte* value, const MessageId& message);
  /// An atomics' target, once `message.number` of them have acted on it.
  void check_final(const std::byte* value, const MessageId& message);

  uint64_t checked() const { return checked_; }
  uint64_t corrupt() const { return corrupt_; }
  void merge(const Verifier& other);
  /// Nothing if all were intact.
  std::optional<Fault> fault() const;

 private:
  std::span<const std::byte> readable(std::span<const std::byte> bytes);
  bool count_difference(const std::optional<Difference>& difference, const MessageId& message);
  void count_damage(const MessageId& message, const std::string& what);

  std::string_view noun_;
  const memory::Options* memory_ = nullptr;
  /// Empty unless the CPU may not touch the messages themselves.
  std::vector<std::byte> staging_;
  uint64_t checked_ = 0;
  uint64_t corrupt_ = 0;
  std::string first_damage_;
};

}  // namespace rdmascope::datapath
