#include "compat/perftest/text.h"

#include <fmt/format.h>
#include <fmt/printf.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <sstream>

#include "base/text.h"
#include "host/sysfs.h"

// What stands above the table.

// The table's headings and rows. Scripts match their very spaces and tabs.

namespace rdmascope::compat::perftest {
namespace {

// The rate of the post and the poll between which the traffic got furthest ahead of `rate`.
double rate_furthest_ahead_of(double rate, const datapath::perftest::Timestamps& timestamps) {
  const uint64_t origin = timestamps.posts.front();
  const auto lead = [&](uint64_t messages, uint64_t time) {
    return static_cast<double>(messages) - rate * static_cast<double>(time - origin);
  };
  const auto lead_of_post = [&](size_t post) {
    return lead(post * timestamps.batch, timestamps.posts[post]);
  };
  double furthest = 0;
  double best_rate = 0;
  size_t last_behind = 0;
  size_t next = 0;
  for (const auto& [time, completed] : timestamps.polls) {
    for (; next < timestamps.posts.size() && next * timestamps.batch < completed; ++next) {
      if (lead_of_post(next) < lead_of_post(last_behind)) last_behind = next;
    }
    const double ahead = lead(completed, time) - lead_of_post(last_behind);
    if (ahead <= furthest || time <= timestamps.posts[last_behind]) continue;
    furthest = ahead;
    best_rate = static_cast<double>(completed - last_behind * timestamps.batch) /
                static_cast<double>(time - timestamps.posts[last_behind]);
  }
  return best_rate;
}

/// One of the settings. Either form lacks a few.
struct Line {
  std::string_view label;
  std::string_view json_key;
  Json value;
  bool is_shown = true;
  bool is_second_column = false;
  std::string_view unit;
};

const char* on_or_off(bool is_on) { return is_on ? "ON" : "OFF"; }

std::string title_of(const Test& test, std::string_view separator) {
  constexpr auto kVerbs =
      std::to_array<std::string_view>({"Send", "RDMA_Write", "RDMA_Write_imm", "RDMA_Read",
                                       "Atomic FETCH_AND_ADD", "Atomic CMP_AND_SWAP"});
  const std::string title =
      fmt::format("{} {}{}{} Test",
                  test.sends_immediates ? "Send_imm" : kVerbs.at(static_cast<size_t>(test.op)),
                  test.is_bidirectional ? "Bidirectional " : "",
                  test.post_list > 1 ? "Post List " : "", test.is_latency() ? "Latency" : "BW");
  return fmt::format("{}", fmt::join(split(title, ' '), separator));
}

std::vector<Line> lines_of(const Test& test, const Setup& setup) {
  const bool sends = test.side == Side::client || test.is_bidirectional;
  const bool receives =
      test.uses_receives() && (test.side == Side::server || test.is_bidirectional);
  const char* connection =
      std::to_array({"RC", "UC", "UD"}).at(static_cast<size_t>(test.connection));
  return {
      {"Dual-port", "Dual_port", "OFF"},
      {"Device", "Device", setup.device, true, true},
      {"Number of qps", "Number_of_qps", test.qps},
      {"Transport type", "Transport_type", setup.is_iwarp ? "IW" : "IB", true, true},
      {"Connection type", "Connection_type", connection},
      {"Using SRQ", "Using_SRQ", on_or_off(test.uses_srq), true, true},
      {"PCIe relax order", "PCIe_relax_order", on_or_off(!test.is_strictly_ordered)},
      {"Lock-free", "", on_or_off(setup.is_lock_free), true, true},
      {"ibv_wr* API", "ibv_wr_API", on_or_off(setup.is_built)},
      {"Using DDP", "", "OFF", true, true},
      {"TX depth", "TX_depth", test.send_depth, sends},
      {"Post List", "Post_List", test.post_list, test.post_list > 1},
      {"Recv Post List", "Recv_Post_List", test.receive_post_list.value_or(1),
       test.receive_post_list > 1U},
      {"RX depth", "RX_depth", test.receive_depth, receives},
      {"CQ Moderation", "CQ_Moderation", test.signal_every, !test.is_latency()},
      {"CQE Poll Batch", "", test.poll_batch.value_or(0), test.poll_batch && !test.is_latency()},
      {"Mtu", "Mtu", setup.mtu_bytes, true, false, "[B]"},
      {"Link type", "Link_type", setup.is_ethernet ? "Ethernet" : "IB"},
      {"GID index", "GID_index", setup.gid_index.value_or(0), setup.gid_index.has_value()},
      {"Max inline data", "Max_inline_data", setup.inline_bytes, !test.fetches(), false, "[B]"},
      {"Outstand reads", "Outstand_reads", setup.read_depth, test.fetches()},
      {"rdma_cm QPs\t ", "rdma_cm_QPs", on_or_off(test.joins_by_cm)},
      {"", "cuda_device", setup.gpu != nullptr ? setup.gpu->index : 0, test.uses_cuda()},
      {test.rocm_index ? "Use ROCm memory" : "", "Use_ROCm_memory",
       on_or_off(test.rocm_index.has_value())},
      {"Data ex. method", "Data_ex_method", test.meets_by_cm() ? "rdma_cm" : "Ethernet"},
      {"", "TOS", test.path.tos.value_or(0), test.joins_by_cm && test.path.tos}};
}

// Of all that perftest says of a GPU, scripts look for the end of the second line.
std::string gpu_text(const Setup& setup) {
  if (setup.gpu == nullptr) return "";
  return fmt::format("Using {}, {}, at {}\nallocated {} bytes of GPU buffer at {:#x}\n",
                     setup.gpu->label(), setup.gpu->name, setup.gpu->address, setup.buffer_bytes,
                     setup.buffer_address);
}

std::string with_cpu(const Test& test, std::string_view text) {
  return fmt::format("{}{}\n", text, test.shows_cpu() ? "    CPU_Util[%]" : "");
}

Row ended(const Test& test, Row row, double cpu_percent) {
  if (test.shows_cpu()) {
    if (!test.output) row.text += fmt::format("\t    {:.2f}", cpu_percent);
    row.json += fmt::format(",\n\"CPU_util\": {:.2f}", cpu_percent);
  }
  return {row.text + '\n', row.json + '\n'};
}

Row mean_alone(std::string_view key, double mean) {
  return {fmt::format("{:f}\n", mean), fmt::format("\"{}\": {:f}\n", key, mean)};
}

std::string json_start(uint64_t size, uint64_t iterations) {
  return fmt::format("\"MsgSize\": {},\n\"n_iterations\": {},\n", size, iterations);
}

std::string sample_list(const Test& test, const std::vector<double>& samples) {
  std::string text = test.reports_cycles ? "#, cycles\n" : "#, usec\n";
  for (size_t index = 0; index < samples.size(); ++index)
    text += fmt::format("{}, {:g}\n", index + 1, samples[index]);
  return text;
}

}  // namespace

// Trying every pair takes perftest minutes with many QPs. Dinkelbach's method finds the same pair
// in a few passes: each gives a better rate, until none is ahead of it.
double peak_rate(const datapath::perftest::Timestamps& timestamps) {
  double per_nanosecond = 0;
  while (!timestamps.posts.empty()) {
    const double better = rate_furthest_ahead_of(per_nanosecond, timestamps);
    if (better <= per_nanosecond) break;
    per_nanosecond = better;
  }
  return per_nanosecond * 1e9;
}

LatencyFigures::LatencyFigures(std::vector<double> samples) {
  std::ranges::sort(samples);
  const size_t count = samples.size() - 2;
  const auto percentile = [&](double fraction) {
    return samples[static_cast<size_t>(std::ceil(static_cast<double>(count) * fraction))];
  };
  min = samples.front();
  max = samples[count];
  median = (samples[count / 2] + samples[(count - 1) / 2]) / 2;
  p99 = percentile(0.99);
  p999 = percentile(0.999);
  samples.resize(count);
  kept = std::move(samples);
  mean = std::accumulate(kept.begin(), kept.end(), 0.0) / static_cast<double>(count);
  double squares = 0;
  for (const double sample : kept) squares += std::pow(std::trunc(mean - sample), 2);
  deviation = std::sqrt(squares / static_cast<double>(count));
}

CpuTimes CpuTimes::now() {
  CpuTimes times;
  std::string other;
  std::istringstream(host::read_line("/proc/stat")) >> other >> times.user >> other >> other >>
      times.idle;
  return times;
}

double CpuTimes::percent_since(const CpuTimes& earlier) const {
  const auto used = static_cast<double>(user - earlier.user);
  const double all = used + static_cast<double>(idle - earlier.idle);
  return all > 0 ? 100 * used / all : 0;
}

std::string peak_notice(const Test& test) {
  const bool says_so = !test.is_latency() && !test.finds_peak && !test.skips_peak;
  return says_so ? " WARNING: BW peak won't be measured in this run.\n" : "";
}

std::string waiting_banner() {
  return fmt::format("\n{0:*>36}\n* Waiting for client to connect... *\n{0:*>36}\n", "");
}

std::string settings_text(const Test& test, const Setup& setup) {
  std::string text = gpu_text(setup) + rule() + std::string(20, ' ') + title_of(test, " ");
  if (test.uses_events) text += fmt::format("\n Test with events. Using {}_comp0", setup.device);
  for (const Line& line : lines_of(test, setup)) {
    if (!line.is_shown || line.label.empty()) continue;
    const bool has_tab = line.label.find('\t') != std::string_view::npos;
    text += fmt::format("{}{:<{}}: {}{}", line.is_second_column ? "\t\t" : "\n ", line.label,
                        has_tab                 ? 1
                        : line.is_second_column ? 15
                                                : 16,
                        line.value.is_string() ? line.value.get<std::string>() : line.value.dump(),
                        line.unit);
  }
  if (test.joins_by_cm && test.path.tos) text += fmt::format(" \tTOS    : {}", *test.path.tos);
  if (test.joins_by_cm && test.side == Side::server) {
    text += '\n' + rule() +
            " Waiting for client rdma_cm QP to connect\n"
            " Please run the same command with the IB/RoCE interface IP";
  }
  return text + '\n' + rule();
}

std::string addresses_text(const Test& test, const char* whose, const std::vector<Key>& keys) {
  const bool reads = test.op == Operation::read && !test.meets_by_cm();
  const bool writes = test.op == Operation::write && !test.meets_by_cm();
  std::string text;
  for (const Key& key : keys) {
    text += fmt::sprintf(" %s address: LID %#04x QPN %#06x PSN %#06x", whose, key.lid,
                         key.qp_number, key.psn);
    if (reads) text += fmt::sprintf(" OUT %#04x", key.read_depth);
    if (reads || writes)
      text += fmt::sprintf(" RKey %#08x VAddr %#016x", key.remote_key, key.address);
    text += key.has_gid ? fmt::format("\n GID: {:02d}\n", fmt::join(key.gid, ":")) : "\n";
  }
  return text;
}

std::string json_file(const Test& test, const Setup& setup, const Row& row) {
  std::string text = fmt::format("{{\n\"test_info\": {{\n\"test\": \"{}\"", title_of(test, "_"));
  if (test.uses_events)
    text +=
        fmt::format(",\n\"Test with events\": {}", Json("Using_" + setup.device + "_comp0").dump());
  for (const Line& line : lines_of(test, setup)) {
    if (line.is_shown && !line.json_key.empty())
      text += fmt::format(",\n\"{}\": {}", line.json_key, line.value.dump());
  }
  return text + "\n},\n\"results\": {\n" + row.json + "}\n}\n";
}

std::string heading(const Test& test) {
  if (!test.is_latency()) {
    return rule() +
           with_cpu(test,
                    fmt::format(" #bytes     #iterations    BW peak[{0}]    BW average[{0}]   "
                                "MsgRate[Mpps]",
                                test.reports_gigabits ? "Gb/sec" : "MiB/sec"));
  }
  return rule() + with_cpu(test, test.amount.is_timed()
                                     ? " #bytes        #iterations       t_avg[usec]    tps average"
                                     : " #bytes #iterations    t_min[usec]    t_max[usec]  "
                                       "t_typical[usec]    t_avg[usec]    t_stdev[usec]   "
                                       "99% percentile[usec]   99.9% percentile[usec] ");
}

std::string direction_heading(const Test& test, const char* whose) {
  return fmt::format("{}\n {} results:{}\n{}", rule(), whose, test.is_atomic() ? "" : " ",
                     heading(test));
}

Row bandwidth_row(const Test& test, const Report& report, double cpu_percent) {
  const double peak = report.peak_bytes_per_second / test.unit_bytes();
  const double mean = report.bytes_per_second() / test.unit_bytes();
  const double millions = report.messages_per_second / 1e6;
  if (test.output) {
    const bool is_rate = test.output == Output::message_rate;
    const std::string number = fmt::format("{:f}", is_rate ? millions : mean);
    // The comma makes this file invalid JSON, and scripts that read its lines count on it.
    return ended(test,
                 {number, fmt::format("\"{}\": {},\n", is_rate ? "msgRate_avg" : "bw_avg", number)},
                 cpu_percent);
  }
  const bool is_small = test.reports_gigabits && mean < 0.1;
  return ended(
      test,
      {is_small
           ? fmt::format(" {:<7}    {}           {:<7.6f}            {:<7.6f}            {:<7.6f}",
                         report.size, report.messages, peak, mean, millions)
           : fmt::format(" {:<7}    {:<10}       {:<7.2f}            {:<7.2f}\t\t     {:<7.6f}",
                         report.size, report.messages, peak, mean, millions),
       json_start(report.size, report.messages) +
           fmt::format("\"BW_peak\": {0:.{3}f},\n\"BW_average\": {1:.{3}f},\n\"MsgRate\": {2:.6f}",
                       peak, mean, millions, is_small ? 6 : 2)},
      cpu_percent);
}

Row latency_row(const Test& test, uint32_t size, const std::vector<double>& samples) {
  const LatencyFigures figures(samples);
  const auto& [kept, min, max, median, mean, deviation, p99, p999] = figures;
  const uint64_t count = samples.size() + 1;
  Row row = test.output
                ? mean_alone("avg_lat", mean)
                : ended(test,
                        {fmt::format(" {:<7} {}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t"
                                     "       {:<7.2f}     \t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}",
                                     size, count, min, max, median, mean, deviation, p99, p999),
                         json_start(size, count) +
                             fmt::format("\"t_min\": {:.2f},\n\"t_max\": {:.2f},\n"
                                         "\"t_typical\": {:.2f},\n\"t_avg\": {:.2f},\n"
                                         "\"t_stdev\": {:.2f},\n\"percentile_99\": {:.2f},\n"
                                         "\"percentile_99.9\": {:.2f}",
                                         min, max, median, mean, deviation, p99, p999)},
                        0);
  std::string lists;
  if (test.lists_unsorted) lists += sample_list(test, samples);
  if (test.lists_sorted) lists += sample_list(test, kept);
  if (!lists.empty() && !test.output) lists += heading(test);
  row.text.insert(0, lists);
  return row;
}

Row timed_latency_row(const Test& test, uint32_t size, uint64_t round_trips, double cpu_percent) {
  const double rate = per_second(round_trips, nanoseconds(test.amount.window()));
  const double mean = 1e6 / rate / (test.fetches() ? 1 : 2);
  if (test.output) return mean_alone("t_avg", mean);
  return ended(test,
               {fmt::format(" {:<7}       {}            {:<7.2f}        {:<7.2f}", size,
                            round_trips, mean, rate),
                json_start(size, round_trips) +
                    fmt::format("\"t_avg\": {:.2f},\n\"tps_average\": {:.2f}", mean, rate)},
               cpu_percent);
}

}  // namespace rdmascope::compat::perftest
