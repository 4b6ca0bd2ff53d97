#include "compat/cmtime/wire.h"

#include <fmt/format.h>

#include <cstring>

namespace rdmascope::compat::cmtime {
namespace {

enum Role : uint32_t { connects, listens };

struct Record {
  sockaddr_storage address;
  uint32_t role;
  uint32_t padding;
};
static_assert(sizeof(Record) == kRecordBytes);

Error bad_table(std::string cause, std::string remedy) {
  return Error({.message = "the peers do not make a test",
                .cause = std::move(cause),
                .remedy = std::move(remedy),
                .step = kControlStep});
}

}  // namespace

std::string encode_record(const std::optional<host::Address>& listener) {
  Record record{.role = listener ? listens : connects};
  if (listener) std::memcpy(&record.address, listener->get(), listener->size());
  std::string bytes(sizeof record, '\0');
  std::memcpy(bytes.data(), &record, sizeof record);
  return bytes;
}

std::vector<host::Address> listeners_in(std::string_view table) {
  constexpr const char* kSameWire = "run cmtime 59 or later, or --wire mesh, on hosts of one kind";
  if (table.size() % kRecordBytes != 0) throw bad_table("their table is cut short", kSameWire);
  const size_t peers = table.size() / kRecordBytes;
  std::vector<host::Address> listeners;
  for (size_t peer = 0; peer < peers; ++peer) {
    Record record{};
    std::memcpy(&record, &table[peer * kRecordBytes], sizeof record);
    if (record.role == connects) continue;
    const auto address = host::Address::from(reinterpret_cast<const sockaddr&>(record.address));
    if (record.role != listens || !address || address->port() == 0) {
      throw bad_table(
          fmt::format("peer {} neither connects, nor listens on an IP address and port", peer),
          kSameWire);
    }
    listeners.push_back(*address);
  }
  if (listeners.empty()) throw bad_table("none of them listens", "give one of them -L");
  if (listeners.size() == peers) throw bad_table("all of them listen", "leave -L out on one");
  return listeners;
}

}  // namespace rdmascope::compat::cmtime
