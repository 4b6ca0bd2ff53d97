#include "app/command_list.h"
#include "base/clock.h"
#include "host/facts.h"
#include "host/files.h"
#include "host/pcie.h"
#include "host/watchdog.h"
#include "memory/gpu_survey.h"
#include "report/devices_view.h"
#include "report/output.h"
#include "result/format.h"
#include "run/exit_code.h"
#include "verbs/fabric_options.h"
#include "verbs/port.h"

namespace rdmascope::app {
namespace {

struct DevicesOptions {
  std::string device;
  std::string json;
  Duration timeout = 10s;

  void describe(options::Table& table) {
    table.text("device", "NAME[:PORT]", device, "show only this device").names_device();
    table.text("json", "FILE", json, "write the list as JSON; - is standard output");
    table.duration("timeout", timeout, "the longest silence from a device");
  }
};

Json describe_gpus(const memory::GpuSurvey& survey) {
  Json gpus = Json::array();
  for (const memory::Gpu* gpu : survey.gpus) gpus.push_back(gpu->describe());
  for (const auto& gpu : survey.unseen) gpus.push_back({{"address", gpu.address}});
  return gpus;
}

void add_place_on_bus(const std::string& device, const memory::GpuSurvey& survey, Json& entry) {
  const host::PciTree& tree = host::PciTree::of_this_host();
  const std::string address = tree.address_of(device);
  if (!address.empty()) entry["pci_address"] = address;
  if (const auto links = host::links_above(address); !links.empty()) {
    entry["pcie"] = {{"mode", links.front().current.text()},
                     {"best_mode", links.front().best.text()},
                     {"ceiling_bits_per_second",
                      host::narrowest_of(links).value_or(links.front()).current.ceiling()}};
  }
  if (const memory::Gpu* nearest = survey.nearest_to(device))
    entry["nearest_gpu"] = nearest->label();
  for (const Json& gpu : describe_gpus(survey)) {
    const std::string its_address = gpu.at("address");
    entry["gpu_distances"][gpu.value("memory", its_address)] =
        name_of(tree.distance(address, its_address));
  }
}

Json describe_ports(const std::string& only, const memory::GpuSurvey& survey) {
  const verbs::DeviceAndPort named = verbs::parse_device(only);
  Json ports = Json::array();
  for (const verbs::Port& port :
       only.empty() ? verbs::all_ports() : ports_of(verbs::Device(named.device))) {
    if (port.number != named.port.value_or(port.number)) continue;
    Json& entry = ports.emplace_back(port.describe());
    add_place_on_bus(port.device, survey, entry);
    entry["gids"] = Json::array();
    for (const verbs::Gid& gid : port.gids) entry["gids"].push_back(describe(gid));
  }
  if (ports.empty() && !only.empty()) {
    throw unsupported_error("there is no RDMA port " + only,
                            named.device + " has no port of that number", "see rdmascope devices");
  }
  return ports;
}

int list_devices(const Invocation& invocation) {
  const auto options = options::from_settings<DevicesOptions>(invocation.settings);
  if (!options.json.empty()) host::check_writable(options.json, "json");
  Clock::calibrate();
  const host::Watchdog watchdog(options.timeout, invocation.interrupt, [&](const Fault& fault) {
    report::print_fault(fault);
    return exit_code_of(fault, invocation.interrupt);
  });
  Json facts = host::facts();
  facts.erase("device");
  const memory::GpuSurvey survey;
  const Json listing{{"format", result::kFormat},
                     {"host", facts},
                     {"devices", describe_ports(options.device, survey)},
                     {"gpus", describe_gpus(survey)}};
  if (options.json != "-" && !(listing["devices"].empty() && listing["gpus"].empty()))
    std::fputs(report::render_devices(listing, report::style_for(STDOUT_FILENO)).c_str(), stdout);
  if (!options.json.empty()) host::write_file(options.json, result::to_text(listing));
  if (listing["devices"].empty()) throw verbs::no_device_error();
  return 0;
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "devices, ports, GIDs and limits, and the GPUs near them",
          .example = "rdmascope devices --json -",
          .options = options::describe<DevicesOptions>(),
          .run = list_devices};
}

}  // namespace rdmascope::app
