#include "datapath/pattern.h"

#include <endian.h>
#include <fmt/format.h>

#include <cstring>

#include "base/units.h"

namespace rdmascope::datapath {
namespace {

constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
constexpr size_t kWord = sizeof(uint64_t);

uint64_t scramble(uint64_t value) {
  value = (value ^ value >> 32) * kOddMultiplier;
  return value ^ value >> 29;
}

uint64_t seed_of(const MessageId& message) {
  const uint64_t stream = 2 * uint64_t{message.qp} + (message.source == Side::client ? 1 : 2);
  return scramble(scramble(stream * kOddMultiplier) + message.number);
}

uint64_t word_at(uint64_t seed, size_t offset) { return htole64(scramble(seed + offset)); }

// Some adapters keep the operands of atomics in the byte order of the wire.
std::optional<uint64_t> unless_equal(std::span<const std::byte> value, uint64_t expected) {
  uint64_t found = 0;
  std::memcpy(&found, value.data(), sizeof found);
  if (found == expected || be64toh(found) == expected) return {};
  return found;
}

}  // namespace

void fill_pattern(std::span<std::byte> bytes, const MessageId& message) {
  const uint64_t seed = seed_of(message);
  size_t offset = 0;
  for (; offset + kWord <= bytes.size(); offset += kWord) {
    const uint64_t word = word_at(seed, offset);
    std::memcpy(bytes.data() + offset, &word, kWord);
  }
  const uint64_t last = word_at(seed, offset);
  if (offset < bytes.size()) std::memcpy(bytes.data() + offset, &last, bytes.size() - offset);
}

std::optional<Difference> compare_pattern(std::span<const std::byte> bytes,
                                          const MessageId& message) {
  const uint64_t seed = seed_of(message);
  size_t offset = 0;
  for (; offset + kWord <= bytes.size(); offset += kWord) {
    uint64_t found = 0;
    std::memcpy(&found, bytes.data() + offset, kWord);
    if (found != word_at(seed, offset)) break;
  }
  for (; offset < bytes.size(); ++offset) {
    const uint64_t word = le64toh(word_at(seed, offset - offset % kWord));
    const auto expected = static_cast<std::byte>(word >> 8 * (offset % kWord));
    if (bytes[offset] != expected) return Difference{offset, bytes[offset], expected};
  }
  return {};
}

void Verifier::fill(std::span<std::byte> bytes, const MessageId& message) {
  fill_pattern(staging_.empty() ? bytes : staging_, message);
  if (!staging_.empty())
    memory_->copy(memory::CopyDirection::into_buffer, bytes.data(), staging_.data(), bytes.size());
}

std::span<const std::byte> Verifier::readable(std::span<const std::byte> bytes) {
  if (staging_.empty()) return bytes;
  memory_->copy(memory::CopyDirection::out_of_buffer, staging_.data(), bytes.data(), bytes.size());
  return {staging_.data(), bytes.size()};
}

bool Verifier::check(std::span<const std::byte> bytes, const MessageId& message) {
  return count_difference(compare_pattern(readable(bytes), message), message);
}

bool Verifier::check_length(uint64_t found, uint64_t expected, const MessageId& message) {
  if (found == expected) return true;
  ++checked_;
  count_damage(message, fmt::format("it has {} B, not {} B", found, expected));
  return false;
}

bool Verifier::check_marked(std::span<const std::byte> bytes, uint8_t marker,
                            uint8_t expected_marker, const MessageId& message) {
  const auto body = bytes.first(bytes.size() - 1);
  auto difference = compare_pattern(body, message);
  // A marker may overtake the bytes before it, which is no damage.
  if (difference && corrupt_ == 0) {
    for (const Deadline end = Deadline::after(500ms); difference && !end.expired();) {
      difference = compare_pattern(body, message);
    }
  }
  if (!difference && marker != expected_marker) {
    difference = {body.size(), std::byte{marker}, std::byte{expected_marker}};
  }
  return count_difference(difference, message);
}

bool Verifier::check_fetched(const std::byte* value, const MessageId& message) {
  ++checked_;
  const auto wrong = unless_equal(readable({value, kWord}), message.number);
  if (wrong) count_damage(message, fmt::format("it fetched {}, not {}", *wrong, message.number));
  return !wrong;
}

void Verifier::check_final(const std::byte* value, const MessageId& message) {
  if (const auto wrong = unless_equal(readable({value, kWord}), message.number);
      wrong && corrupt_++ == 0) {
    first_damage_ = fmt::format("the atomics' final value on {} {} is {}, not {}", noun_,
                                message.qp, *wrong, message.number);
  }
}

bool Verifier::count_difference(const std::optional<Difference>& difference,
                                const MessageId& message) {
  ++checked_;
  if (!difference) return true;
  count_damage(message, fmt::format("the byte at offset {} is {:#04x}, not {:#04x}",
                                    difference->offset, std::to_integer<int>(difference->found),
                                    std::to_integer<int>(difference->expected)));
  return false;
}

void Verifier::count_damage(const MessageId& message, const std::string& what) {
  if (corrupt_++ > 0) return;
  first_damage_ =
      fmt::format("message {} on {} {} is corrupt: {}", message.number, noun_, message.qp, what);
}

void Verifier::merge(const Verifier& other) {
  if (corrupt_ == 0) first_damage_ = other.first_damage_;
  checked_ += other.checked_;
  corrupt_ += other.corrupt_;
}

std::optional<Fault> Verifier::fault() const {
  if (corrupt_ == 0) return {};
  const std::string more =
      corrupt_ > 1 ? fmt::format(" (and {} more)", format_count(corrupt_ - 1)) : "";
  return Fault{.message = first_damage_ + more,
               .cause = "the data changed between one end's memory and the other's",
               .remedy =
                   "suspect an adapter, its firmware, the PCIe link or the memory: read "
                   "dmesg on both hosts, and test each against a third",
               .step = "verify"};
}

}  // namespace rdmascope::datapath
