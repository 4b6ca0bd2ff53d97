// What stands above the table.

#include <fmt/printf.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "compat/perftest/text.h"

namespace rdmascope::compat::perftest {
namespace {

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
      fmt::format("{} {}{}{} Test", kVerbs.at(static_cast<size_t>(test.op)),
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
  return {{"Dual-port", "Dual_port", "OFF"},
          {"Device", "Device", setup.device, true, true},
          {"Number of qps", "Number_of_qps", test.qps},
          {"Transport type", "Transport_type", setup.is_iwarp ? "IW" : "IB", true, true},
          {"Connection type", "Connection_type", connection},
          {"Using SRQ", "Using_SRQ", on_or_off(test.uses_srq), true, true},
          {"PCIe relax order", "PCIe_relax_order", on_or_off(!test.is_strictly_ordered)},
          {"Lock-free", "", "OFF", true, true},
          {"ibv_wr* API", "ibv_wr_API", "OFF"},
          {"Using DDP", "", "OFF", true, true},
          {"TX depth", "TX_depth", test.send_depth, sends},
          {"Post List", "Post_List", test.post_list, test.post_list > 1},
          {"Recv Post List", "Recv_Post_List", test.receive_post_list.value_or(1),
           test.receive_post_list > 1U},
          {"RX depth", "RX_depth", test.receive_depth, receives},
          {"CQ Moderation", "CQ_Moderation", test.signal_every, !test.is_latency()},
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

}  // namespace

std::string rule() { return std::string(87, '-') + '\n'; }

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

}  // namespace rdmascope::compat::perftest
