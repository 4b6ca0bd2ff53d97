#include "run/gpu_use.h"

#include <fmt/format.h>

#include "datapath/open_device.h"
#include "host/facts.h"
#include "host/pcie.h"
#include "memory/gpu_choice.h"

namespace rdmascope {
namespace {

void warn_if_far(Session& session, const memory::Gpu& gpu, const std::string& device) {
  const host::Distance distance = memory::distance_between(gpu, device);
  if (!host::is_far(distance)) return;
  const memory::Place same_kind{std::string(gpu.driver->kind())};
  const memory::Gpu& nearest = memory::choose_gpu(same_kind, device);
  const host::Distance least = memory::distance_between(nearest, device);
  session.result().warn(fmt::format(
      "on the {}, data between {} and {} goes {} ({}), which can cost most of the bandwidth; {}",
      session.side_name(), device, gpu.label(), meaning_of(distance), name_of(distance),
      least < distance ? fmt::format("{} is nearer ({})", nearest.label(), name_of(least))
                       : "no GPU is nearer to that port, and rdmascope devices shows the others"));
}

}  // namespace

void use_gpu(Session& session, memory::Options& memory) {
  if (!memory.is_on_gpu()) return;
  const verbs::Port& port = session.endpoint().port;
  memory.gpu = &memory::choose_gpu(memory::Place::parse(memory.place), port.device);
  std::shared_ptr<datapath::OpenDevice> device = session.kept_device();
  if (!device) device = std::make_shared<datapath::OpenDevice>(port.device);
  memory.gpu_registration = memory::find_registration(memory, device->pd());
  const char* way =
      memory.gpu_registration == memory::GpuRegistration::dmabuf ? "dmabuf" : "peermem";

  Json facts = memory.gpu->describe();
  facts.update({{"host", host::name()}, {"port", port.name()}, {"registration", way}});
  if (const auto distance = memory::distance_between(*memory.gpu, port.device);
      distance != host::Distance::unknown)
    facts["distance"] = name_of(distance);
  session.result().details[fmt::format("{}_gpu", session.side_name())] = std::move(facts);
  session.result().parameters["gpu_registration"] = way;
  warn_if_far(session, *memory.gpu, port.device);
}

Json pcie_limit_of(Session& session, const memory::Options& memory) {
  const std::string port = host::pci_address_of(session.endpoint().port.device);
  if (port.empty()) return {};
  const auto link = host::narrowest_of(
      host::links_between(port, memory.gpu == nullptr ? "" : memory.gpu->address));
  if (!link) return {};
  return {{"bits_per_second", link->current.ceiling()}, {"text", link->text()}};
}

}  // namespace rdmascope
