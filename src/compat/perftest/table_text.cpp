// The table's headings and rows. Scripts match their very spaces and tabs.

#include <fmt/format.h>

#include "compat/perftest/text.h"

namespace rdmascope::compat::perftest {
namespace {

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
