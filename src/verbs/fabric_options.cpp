#include "verbs/fabric_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "host/address.h"

namespace rdmascope::verbs {
namespace {

constexpr std::string_view kEveryDevice = "all";
// NCCL lets a rail and a plane follow the port. They choose nothing.
constexpr size_t kMostFields = 4;

bool take_prefix(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace

DeviceFilter::DeviceFilter(const std::string& list, const std::string& option) {
  std::string_view rest = trim(list);
  if (rest.empty() || rest == kEveryDevice) return;
  excludes_ = take_prefix(rest, '^');
  is_exact_ = take_prefix(rest, '=');
  const auto malformed = [&] {
    return usage_error(option + " cannot be '" + list + "'",
                       "give names with optional ports, such as mlx5_0 or mlx5_0:1,mlx5_1; one ^ "
                       "at the start excludes them all");
  };
  const auto is_number_or_empty = [](const std::string& field) {
    return std::ranges::all_of(field, is_digit);
  };
  for (const std::string& text : split(rest, ',')) {
    if (text.empty()) continue;
    const auto fields = split(text, ':');
    Entry entry{text, fields[0]};
    if (fields.size() == 2 || (fields.size() > 2 && !fields[1].empty()))
      entry.port = parse_plain<uint8_t>(fields[1]).value_or(0);
    if (entry.name.empty() || entry.name.find_first_of("^=/") != std::string::npos ||
        entry.port == 0 || fields.size() > kMostFields ||
        !std::all_of(fields.begin() + 1, fields.end(), is_number_or_empty))
      throw malformed();
    entries_.push_back(std::move(entry));
  }
  if (entries_.empty()) throw malformed();
}

bool DeviceFilter::names(const Entry& entry, const std::string& device,
                         const std::vector<std::string>& devices) const {
  if (device == entry.name) return true;
  if (is_exact_ || !device.starts_with(entry.name) || std::ranges::count(devices, entry.name) > 0)
    return false;
  return !is_digit(entry.name.back()) || !is_digit(device[entry.name.size()]);
}

bool DeviceFilter::allows(const PortName& port, const std::vector<std::string>& devices) const {
  return entries_.empty() || excludes_ != std::ranges::any_of(entries_, [&](const Entry& entry) {
                               return names(entry, port.device, devices) &&
                                      entry.port.value_or(port.number) == port.number;
                             });
}

bool DeviceFilter::may_allow(const std::string& device,
                             const std::vector<std::string>& devices) const {
  return entries_.empty() || excludes_ != std::ranges::any_of(entries_, [&](const Entry& entry) {
                               return names(entry, device, devices) && !(excludes_ && entry.port);
                             });
}

std::vector<std::string> DeviceFilter::unmatched(const std::vector<PortName>& ports,
                                                 const std::vector<std::string>& devices) const {
  std::vector<std::string> found;
  for (const Entry& entry : entries_) {
    const auto is_matched = [&](const std::string& device) {
      const auto is_its_port = [&](const PortName& port) {
        return port.device == device && port.number == entry.port.value_or(port.number);
      };
      return names(entry, device, devices) &&
             (std::ranges::count(ports, device, &PortName::device) == 0 ||
              std::ranges::any_of(ports, is_its_port));
    };
    if (std::ranges::none_of(devices, is_matched)) found.push_back(entry.text);
  }
  return found;
}

bool names_each_port(const std::string& list) {
  const std::string_view text = trim(list);
  return !text.empty() && text != kEveryDevice && !text.starts_with('^');
}

bool names_several(const std::string& list) {
  const std::string_view text = trim(list);
  return text == kEveryDevice || text.starts_with('^') || text.find(',') != std::string_view::npos;
}

DeviceAndPort parse_device(const std::string& text) {
  const auto parts = split(text, ':');
  if (parts.size() == 1) return {parts[0], std::nullopt};
  const uint64_t port = parse_count(parts[1]).value_or(0);
  if (parts.size() > 2 || parts[0].empty() || port < 1 || port > 255) {
    throw usage_error("--device cannot be '" + text + "'",
                      "give a name and an optional port, such as mlx5_0 or mlx5_0:1");
  }
  return {parts[0], static_cast<uint8_t>(port)};
}

void PortOptions::validate() const {
  const DeviceFilter trial(device);
  if (!bind.empty() && !host::Address::parse(bind)) {
    throw usage_error("--bind cannot be '" + bind + "'",
                      "give one of this host's IPv4 or IPv6 addresses");
  }
}

void PathOptions::validate() const {
  if (mtu && !std::has_single_bit(*mtu)) {
    throw usage_error(fmt::format("--mtu cannot be '{}'", *mtu),
                      "give 256, 512, 1024, 2048 or 4096");
  }
}

uint32_t PathOptions::agree_mtu(uint32_t local_bytes, uint32_t remote_bytes) const {
  const uint32_t smaller = std::min(local_bytes, remote_bytes);
  if (mtu.value_or(0) > smaller) {
    throw unsupported_error(
        fmt::format("--mtu {} is more than the ports carry", mtu.value_or(0)),
        fmt::format("the active MTU is {} B here and {} B on the peer", local_bytes, remote_bytes),
        fmt::format("use --mtu {}, or raise the interfaces' MTU: ip link set DEV mtu 4200",
                    smaller));
  }
  return mtu.value_or(smaller);
}

}  // namespace rdmascope::verbs
