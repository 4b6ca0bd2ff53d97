#include "benchmarks/connect/trace.h"

#include <fmt/format.h>

#include <map>

#include "flow/joining.h"
#include "host/files.h"

namespace rdmascope::benchmarks::connect {
namespace {

// Along the straight line between two alignments.
double server_ahead_at(uint64_t server_time, const ClockAlignment& before,
                       const ClockAlignment& after) {
  if (after.taken_at == before.taken_at) return 0;
  const auto since = static_cast<double>(static_cast<int64_t>(server_time - before.taken_at) -
                                         before.server_ahead_ns);
  return static_cast<double>(after.server_ahead_ns - before.server_ahead_ns) * since /
         static_cast<double>(after.taken_at - before.taken_at);
}

// A port serves one connection after another, so the nth use of it on one end is the nth on the
// other.
std::vector<std::optional<cm::Serial>> match_by_port(const std::vector<uint16_t>& on_client,
                                                     const std::vector<uint16_t>& on_server) {
  std::multimap<uint16_t, cm::Serial> users;
  for (cm::Serial serial = 0; serial < on_client.size(); ++serial) {
    if (on_client[serial] != 0) users.emplace(on_client[serial], serial);
  }
  std::vector<std::optional<cm::Serial>> client_serials(on_server.size());
  for (cm::Serial serial = 0; serial < on_server.size(); ++serial) {
    const auto [first, end] = users.equal_range(on_server[serial]);
    if (first != end) client_serials[serial] = users.extract(first).mapped();
  }
  return client_serials;
}

}  // namespace

ClockAlignment align_clocks(Session& session) {
  ClockAlignment best{.uncertainty_ns = options::kMax};
  for (int exchange = 0; exchange < 20; ++exchange) {
    const uint64_t sent = Clock::now();
    const uint64_t server_time = session.channel().exchange(ClockReading(), session.stop()).now;
    const uint64_t half_trip = (Clock::now() - sent + 1) / 2;
    if (half_trip < best.uncertainty_ns)
      best = {static_cast<int64_t>(server_time - (sent + half_trip)), half_trip, sent + half_trip};
  }
  return best;
}

ServerTrace flattened(const cm::Trace& trace) {
  std::vector<uint64_t> slices;
  for (const cm::Trace::Slice& slice : trace.slices) {
    slices.insert(slices.end(),
                  {slice.connection, static_cast<uint64_t>(slice.step), slice.start, slice.end});
  }
  return {trace.client_ports, slices};
}

void TraceFile::add(const cm::Trace& client, const ServerTrace& server) {
  const uint64_t first_track = connections_;
  for (const cm::Trace::Slice& slice : client.slices) {
    slices_.push_back(
        {{first_track + slice.connection, slice.step, slice.start, slice.end}, false});
    connections_ = std::max(connections_, first_track + slice.connection + 1);
  }

  const auto client_serials = match_by_port(client.client_ports, server.client_ports);
  const std::vector<uint64_t>& numbers = server.slices;
  for (size_t at = 0; at + 4 <= numbers.size(); at += 4) {
    if (numbers[at] >= client_serials.size() || numbers[at + 1] >= cm::kStepNames.size()) continue;
    if (const auto serial = client_serials[numbers[at]]) {
      const auto step = static_cast<cm::Step>(numbers[at + 1]);
      slices_.push_back({{first_track + *serial, step, numbers[at + 2], numbers[at + 3]}, true});
    }
  }
}

void TraceFile::write(const std::string& path, bool server_answers) {
  const ClockAlignment after = server_answers ? align_clocks(session_) : before_;
  const uint64_t uncertainty = std::max(before_.uncertainty_ns, after.uncertainty_ns);
  std::string text = fmt::format(
      R"json({{"displayTimeUnit":"ns","otherData":{{"clock_uncertainty_ns":{}}},"traceEvents":[
{{"ph":"M","pid":1,"name":"process_name","args":{{"name":"client"}}}},
{{"ph":"M","pid":2,"name":"process_name","args":{{"name":"server, aligned within {}"}}}})json",
      uncertainty, format_time(uncertainty));
  // Viewers want an enclosing slice before those inside it, and no thread id in two processes.
  std::ranges::sort(slices_, {}, [](const Slice& slice) {
    return std::tuple(slice.connection, slice.is_server, slice.start, ~slice.end);
  });
  const Slice* previous = nullptr;
  for (const Slice& slice : slices_) {
    const std::string place = fmt::format(R"("pid":{},"tid":{})", slice.is_server ? 2 : 1,
                                          2 * slice.connection + (slice.is_server ? 11 : 10));
    if (previous == nullptr || previous->connection != slice.connection ||
        previous->is_server != slice.is_server) {
      text += fmt::format(
          ",\n"
          R"({{"ph":"M",{},"name":"thread_name","args":{{"name":"connection {}"}}}})",
          place, slice.connection);
    }
    previous = &slice;
    const auto microseconds = [&](uint64_t time) {
      const auto since = static_cast<int64_t>(time - before_.taken_at);
      if (!slice.is_server) return static_cast<double>(since) / 1000;
      return std::round(static_cast<double>(since - before_.server_ahead_ns) -
                        server_ahead_at(time, before_, after)) /
             1000;
    };
    text += fmt::format(
        ",\n"
        R"({{"ph":"X",{},"name":"{}","ts":{:.3f},"dur":{:.3f},"args":{{"connection":{}}}}})",
        place, name_of(slice.step), microseconds(slice.start),
        microseconds(slice.end) - microseconds(slice.start), slice.connection);
  }
  host::write_file(path, text + "\n]}\n");

  result::Result& result = session_.result();
  result.details.trace = {connections_, uncertainty};
  if (room() == 0) result.warn("the trace stops after " + format_count(connections_, "connection"));
}

}  // namespace rdmascope::benchmarks::connect
