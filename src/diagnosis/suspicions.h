#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/counters.h"
#include "host/thread_usage.h"
#include "result/result.h"
#include "verbs/port.h"

// Warnings, with advice, for figures that may mislead, and what the drivers' counters say of a run.

namespace rdmascope::diagnosis {

/// Those of a port's counters that mean one thing.
struct Trouble {
  enum class Kind { flap, loss, pause, damage, other };

  Kind kind = Kind::other;
  /// "received damaged packets"
  const char* finding = "";
  const char* advice = "";
  host::Counters counters;

  /// Not their sum, since two may count the same packet.
  uint64_t most() const;
  /// "symbol_error +12, port_rcv_errors +3"
  std::string evidence() const;
  Fault fault_of(const std::string& port, Duration watched) const;
};

std::vector<Trouble> troubles_in(const host::Counters& counters);
/// Those that fail a port, which has been watched for that long under others' traffic.
std::vector<Trouble> troubles_while_watching(const host::Counters& moved, Duration watched);

/// One for each kind of trouble that `moved` shows, with its counters and its advice.
std::vector<std::string> counter_warnings(const host::Counters& moved, std::string_view side);
/// Those that have such a meaning.
host::Counters troubles_among(const host::Counters& moved);
/// The sum of those that count packets sent again or out of sequence; nothing if there is none.
std::optional<uint64_t> loss_events_in(const host::Counters& reading);
bool shows_link_down(const host::Counters& moved);
/// Says what this `reading` of an adapter's counters cannot show, since it would pass for clean.
void warn_about_unknown_counters(const verbs::Port& port, const host::Counters& reading,
                                 std::string_view side, result::Result& result);

/// If fewer than 90% of a --rate of `things` were `done`. The run may have ended just before
/// `slack` more were due.
std::optional<Fault> rate_shortfall(uint64_t rate, uint64_t done, uint64_t slack,
                                    uint64_t elapsed_ns, std::string_view things);

/// Marks the result as disturbed, once, if this thread was kept from its CPU. `thread` is as in "a
/// thread of the client", and the rest as for host::starvation_of.
void note_starvation(const host::ThreadUsage& usage, std::string_view thread, bool has_own_rivals,
                     result::Result& result);

/// A software device, or a CPU whose frequency changes.
void warn_about_host(const host::Facts& host, result::Result& result);
/// Adds the counters that moved on one side, and warns of the trouble that they show.
void report_counters(const host::Counters& moved, std::string_view side, result::Result& result);

}  // namespace rdmascope::diagnosis
