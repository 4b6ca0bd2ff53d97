#include "app/command_list.h"
#include "base/clock.h"
#include "host/facts.h"
#include "host/files.h"
#include "host/pci.h"
#include "host/watchdog.h"
#include "judge/verdict.h"
#include "memory/gpu_choice.h"
#include "report/output.h"
#include "report/views.h"
#include "result/document.h"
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

/// What --json writes.
struct Listing {
  int format = result::kFormat;
  host::Facts host;
  std::vector<host::PortFacts> devices;
  std::vector<host::GpuFacts> gpus;
  FIELDS(format, host, devices, gpus)
};

std::vector<host::GpuFacts> describe_gpus(const memory::GpuSurvey& survey) {
  std::vector<host::GpuFacts> gpus;
  for (const memory::Gpu* gpu : survey.gpus) gpus.push_back(gpu->describe());
  for (const auto& gpu : survey.unseen) gpus.push_back({.address = gpu.address});
  return gpus;
}

void add_place_on_bus(const memory::GpuSurvey& survey, host::PortFacts& port) {
  const host::PciTree& tree = host::PciTree::of_this_host();
  const std::string address = tree.address_of(port.name);
  if (!address.empty()) port.pci_address = address;
  if (const auto links = host::links_above(address); !links.empty()) {
    port.pcie = {links.front().current.text(), links.front().best.text(),
                 host::narrowest_of(links).value_or(links.front()).current.ceiling()};
  }
  if (const memory::Gpu* nearest = survey.nearest_to(port.name)) {
    port.nearest_gpu = nearest->label();
    if (const memory::GpuPath path = memory::path_between(*nearest, port.name); path.is_direct)
      port.data_direct = path.address;
  }
  std::map<std::string, std::string> distances;
  for (const memory::Gpu* gpu : survey.gpus)
    distances[gpu->label()] = name_of(memory::path_between(*gpu, port.name).distance);
  for (const auto& gpu : survey.unseen)
    distances[gpu.address] = name_of(tree.distance(address, gpu.address));
  if (!distances.empty()) port.gpu_distances = distances;
}

std::vector<host::PortFacts> describe_ports(const std::string& only,
                                            const memory::GpuSurvey& survey) {
  const verbs::DeviceAndPort named = verbs::parse_device(only);
  std::vector<host::PortFacts> ports;
  for (const verbs::Port& port :
       only.empty() ? verbs::all_ports() : ports_of(verbs::Device(named.device))) {
    if (port.number != named.port.value_or(port.number)) continue;
    host::PortFacts& entry = ports.emplace_back(port.describe());
    add_place_on_bus(survey, entry);
    std::vector<host::GidFacts>& gids = entry.gids.emplace();
    for (const verbs::Gid& gid : port.gids) gids.push_back(describe(gid));
  }
  if (ports.empty() && !only.empty()) {
    throw unsupported_error("there is no RDMA port " + only,
                            named.device + " has no port of that number", "see rdmascope devices");
  }
  return ports;
}

int list_devices(const Invocation& invocation) {
  const auto options = options::from_settings<DevicesOptions>(invocation.settings);
  report::check_files({{"json", options.json, report::FileKind::devices}});
  Clock::calibrate();
  const host::Watchdog watchdog(options.timeout, invocation.interrupt, [&](const Fault& fault) {
    report::print_fault(fault);
    return judge::exit_code_of(fault, invocation.interrupt);
  });

  const memory::GpuSurvey survey;
  const Listing listing{.host = host::facts(),
                        .devices = describe_ports(options.device, survey),
                        .gpus = describe_gpus(survey)};
  if (options.json != "-" && !(listing.devices.empty() && listing.gpus.empty()))
    print(report::devices_view(listing.host, listing.devices, listing.gpus), stdout);
  if (!options.json.empty()) host::write_file(options.json, result::to_text(encode(listing)));
  if (listing.devices.empty()) throw verbs::no_device_error();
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
