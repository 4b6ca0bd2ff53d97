#include "compat/perftest/meeting.h"

#include <fmt/format.h>

#include "base/text.h"
#include "datapath/device_limits.h"
#include "flow/joining.h"
#include "host/files.h"

namespace rdmascope::compat::perftest {
namespace {

// perftest takes the first device, and fails if its port is down.
std::string port_of(const Test& test) {
  std::string device = test.device;
  if (device.empty()) {
    const std::vector<verbs::Port> ports = verbs::survey_ports();
    const std::vector<std::string> names = verbs::device_names();
    if (names.empty()) throw verbs::no_device_error();
    const auto active = std::ranges::find_if(names, [&](const std::string& name) {
      return std::ranges::any_of(ports, [&](const verbs::Port& port) {
        return port.device == name && port.number == test.device_port && port.is_active();
      });
    });
    device = active == names.end() ? names.front() : *active;
  }
  return fmt::format("{}:{}", device, test.device_port);
}

void require_fit(const Test& test, const verbs::Port& port) {
  const bool is_ethernet = port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
  if (test.link && (test.link == Link::ethernet) != is_ethernet) {
    throw unsupported_error(port.name() + " is not the kind of port that --force-link names",
                            is_ethernet ? "it is Ethernet" : "it is InfiniBand",
                            "leave --force-link out, or name another device with -d");
  }
  if (port.is_iwarp && !test.joins_by_cm) {
    throw unsupported_error("the QPs of " + port.name() + " cannot be connected without rdma_cm",
                            "iWARP connects only through rdma_cm", "give -R at both ends");
  }
  if (port.is_efa()) {
    throw unsupported_error(port.name() + " is an EFA, which this stand-in does not drive",
                            "it has no SRD", "use rdmascope bandwidth or latency");
  }
}

}  // namespace

Meeting::Meeting(const Test& test, Session& session, result::Document& document)
    : test_(test), session_(session), document_(document) {
  result::Result& result = session.result();
  print(peak_notice(test));
  open_channel();
  place_thread();
  counters_text();
  for (std::string& warning : peer_->greet()) result.warn(std::move(warning));
  result.details.peer = fmt::format(
      "{} {}", peer_->is_stand_in() ? "rdmascope as perftest" : "perftest", peer_->version());
  const uint32_t port_mtu = session.endpoint().port.mtu_bytes();
  if (test.path.mtu > port_mtu)
    result.warn(fmt::format("-m is lowered to the port's MTU, {}", port_mtu));
  const uint32_t mtu = peer_->agree_mtu(std::min(port_mtu, test.path.mtu.value_or(port_mtu)));
  qps_.emplace(test, session, mtu, peer_->page_bytes());
  result.parameters.update({{"mtu", mtu}, {"inline", qps_->setup().inline_bytes}});
  if (test.uses_gpu()) result.parameters["memory"] = test.memory.place;
  settle_workload(qps_->workload(), result);
  result.parameters.erase("peer_memory");  // The wire does not tell.
  join();
}

void Meeting::open_channel() {
  // The banner goes with the server's part, which under --reversed is the end that dials.
  const auto on_listening = [&] {
    if (test_.side == Side::server) print(waiting_banner());
  };
  if (test_.is_reversed) on_listening();
  const int family = test_.prefers_ipv6_gid ? AF_INET6 : AF_INET;
  if (!test_.joins_by_cm) {
    session_.use_port({.device = port_of(test_), .gid_index = test_.gid_index});
    require_fit(test_, session_.endpoint(family).port);
  } else if (!test_.device.empty()) {
    verbs::survey_ports(port_of(test_), "-d");
  }
  if (!test_.meets_by_cm()) {
    peer_.emplace(test_, open_tcp_channel(test_, session_.stop(), on_listening));
    return;
  }
  CmChannel opened = open_cm_channel(test_, session_.stop(), on_listening);
  peer_.emplace(test_, std::move(opened.channel));
  route_ = opened.route;
  if (!test_.joins_by_cm) return;
  session_.use_port(opened.port);
  const verbs::Port& port = session_.endpoint(family).port;
  require_fit(test_, port);
  if (!test_.device.empty() && port.name() != port_of(test_)) {
    throw Error({.message = fmt::format("the client came to {}, and -d names {}", port.name(),
                                        port_of(test_)),
                 .cause = "with -R the client's HOST chooses the server's port",
                 .remedy = "give the client an address of that device, or leave -d out here"});
  }
}

// Before the buffers are made, which so land on the same node.
void Meeting::place_thread() {
  host::CpuList cpus = host::parse_cpu_list(test_.cores).value_or(host::CpuList());
  if (test_.numa_node && !test_.ignores_numa) {
    cpus = host::cpus_of_node(*test_.numa_node);
    if (cpus.empty()) {
      throw usage_error(
          fmt::format("--numa_node {} has no CPU that this process may use", *test_.numa_node),
          "see numactl --hardware");
    }
  }
  if (cpus.empty() && !test_.ignores_numa) cpus = session_.placement().near;
  pinning_.emplace(cpus, "--pin_cores");
}

std::string Meeting::counters_text() {
  if (test_.counters.empty()) return "";
  const verbs::Port& port = session_.endpoint().port;
  await_fresh_counters(port);
  host::Counters before = std::exchange(counters_, read_counters_of(port));
  std::string text;
  for (const std::string& path : split(test_.counters, ',')) {
    std::string name = path.substr(path.rfind('/') + 1);
    const bool is_in_words = name == "port_xmit_data" || name == "port_rcv_data";
    if (is_in_words) name = name.substr(0, name.rfind('_')) + "_bytes";
    if (!counters_.contains(name)) {
      throw unsupported_error(
          fmt::format("{} has no counter {:.60}", port.name(), printable(path)),
          "its driver has other names, or a pod does not see it",
          "see: rdma statistic show, and ls " +
              (host::port_directory(port.device, port.number) / "counters").string());
    }
    text +=
        fmt::format("\t{}={}\n", path, (counters_[name] - before[name]) / (is_in_words ? 4 : 1));
  }
  return text + '\n';
}

// Each program has its barriers in places of its own.
void Meeting::join() {
  const bool sends = test_.op == Operation::send;
  if (test_.joins_by_cm && route_) {
    qps_->listen(*route_);
    peer_->meet();
    qps_->connect(*route_);
    peer_->meet();
  }
  print(settings_text(test_, qps_->setup()));
  const std::vector<Key> own = qps_->keys();
  peer_->exchange_keys(own);
  if (test_.is_latency() && !sends) peer_->barrier("give its QP's address");
  qps_->join(peer_->keys());
  if (sends) peer_->barrier("connect its QPs");
  peer_->exchange_keys(own);
  print(addresses_text(test_, "local", own) + addresses_text(test_, "remote", peer_->keys()));
  if (!sends) peer_->barrier("connect its QPs");
}

datapath::perftest::Loop::Setting Meeting::loop_setting() {
  return {qps_->group(),
          test_.timeout,
          session_.endpoint().port.is_software(),
          [this] { return peer_->has_moved_on(); },
          [this] {
            if (test_.shows_cpu()) note_cpu();
          },
          test_.poll_batch};
}

void Meeting::begin_size(uint32_t size) {
  result::Result& result = session_.result();
  if (result.elapsed_ns > 0) {
    document_.results.push_back(result);
    result.elapsed_ns = 0;
    result.metrics = Json::object();
    result.steps.clear();
    result.details.round_trips_ns.clear();
  }
  qps_->resize(size);
  result.parameters["size"] = size;
}

// perftest tries every pair of a post and a completion.
Duration Meeting::time_to_work_out_peak() const {
  if (peer_->is_stand_in() || !test_.finds_peak) return 0s;
  const double messages = static_cast<double>(test_.amount.messages) * test_.qps;
  const double pairs = messages * messages / 2 / test_.post_list / test_.signal_every;
  return std::chrono::duration_cast<Duration>(
      std::min<std::chrono::duration<double>>(pairs * 20ns, 24h));
}

Allowance Meeting::after_run() {
  const datapath::Workload& work = qps_->workload();
  const double in_flight = 1.0 * work.depth * work.qps * work.size;
  Allowance allowance{
      time_to_work_out_peak() +
      datapath::slow_transfer_time(session_.endpoint().port.is_software(), in_flight)};
  // Where both ends send, one may finish long before the other.
  if (test_.is_bidirectional && !qps_->setup().is_iwarp)
    allowance.is_at_work = [this] { return qps_->has_had_packets(); };
  return allowance;
}

void Meeting::await_client() {
  const Terms client = peer_->terms().value_or(test_.terms());
  Allowance allowance{time_to_work_out_peak(), [this] { return qps_->has_had_packets(); }};
  if (qps_->setup().is_iwarp || !session_.endpoint().port.provider().psn_moves) {
    const double bytes = 2.0 * static_cast<double>(client.iterations) * client.qps * client.size;
    allowance.more += std::chrono::seconds(client.seconds) +
                      datapath::slow_transfer_time(session_.endpoint().port.is_software(), bytes) +
                      static_cast<int64_t>(client.iterations) * 1ms * (client.all_sizes ? 23 : 1);
    allowance.is_at_work = [&] { return client.is_endless || qps_->has_had_packets(); };
  }
  note_cpu();
  peer_->barrier("finish its run", allowance);
  note_cpu();
}

void Meeting::print(const std::string& text) const {
  if (!test_.output) test_.print(text);
}

void Meeting::publish(const Row& row) {
  test_.print(row.text + counters_text());
  if (test_.writes_json) host::write_file(test_.json_path, json_file(test_, qps_->setup(), row));
}

void Meeting::part() {
  session_.stop().sleep_until(Deadline::after(std::chrono::seconds(test_.linger_seconds)));
  qps_->hang_up();
}

}  // namespace rdmascope::compat::perftest
