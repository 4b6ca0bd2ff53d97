#include <fmt/ranges.h>

#include "score.h"

namespace fabrics {
namespace {

/// Far below what the guest's CPU carries.
constexpr double kPortKilobits = 16'000;

/// A switch is a network namespace, and a cable a pair of veths.
class LabScript {
 public:
  explicit LabScript(const Fabric& fabric)
      : fabric_(fabric), is_routed_(fabric.kind == Fabric::Kind::routed) {}

  std::string text() {
    for (const Switch& one : fabric_.switches) add_switch(one);
    for (uint32_t number = 0; number < fabric_.cables.size(); ++number) add_cable(number);
    for (const Port& port : fabric_.ports) add_port(port);
    for (const Port& port : fabric_.ports) add_routes_to(port);
    std::string text = before_;
    for (const auto& [program, by_namespace] : batches_) {
      for (const auto& [name, commands] : by_namespace)
        text += fmt::format("{} -n {} -batch - <<END\n{}END\n", program.substr(1), name, commands);
    }
    std::vector<std::string> hosts;
    for (uint32_t host = 0; host < fabric_.hosts.size(); ++host)
      hosts.push_back(fabric_.host_name(host));
    return text + after_ +
           fmt::format("cat >topology <<END\n{}END\noperation={} options='--hosts {}{}'\n",
                       fabric_.topology(), fabric_.reads ? "read" : "write", fmt::join(hosts, ","),
                       fabric_.has_topology ? " --topology topology" : "");
  }

 private:
  // By the order in which they run.
  void make(const std::string& space, const std::string& command) {
    batches_["1ip"][space] += command + "\n";
  }
  void set_up(const std::string& space, const std::string& command) {
    batches_["2ip"][space] += command + "\n";
  }
  void route(const std::string& space, const std::string& command) {
    batches_["3ip"][space] += "route replace " + command + "\n";
  }

  void add_switch(const Switch& own) {
    before_ += fmt::format("ip netns add {}\n", own.name);
    make(own.name, "link add name sw0 up type bridge mcast_snooping 0");
    if (!is_routed_) return;
    before_ += fmt::format(
        "ip netns exec {} sysctl -qw net.ipv4.{{ip_forward=1,fib_multipath_hash_fields=0x37,"
        "fib_multipath_hash_policy=3,fib_multipath_hash_seed={},icmp_ratelimit=0,"
        "icmp_errors_use_inbound_ifaddr={:d},conf.all.rp_filter=0,conf.default.rp_filter=0}}\n",
        own.name, fabric_.seed + (&own - fabric_.switches.data()),
        own.answer == Switch::Answer::link);
    // Or the bridge would take the MTU of its smallest port.
    set_up(own.name, "link set sw0 mtu 4199\nlink set sw0 mtu 4200");
    set_up(own.name, fmt::format("link set lo up\naddress add {}/32 dev lo", own.loopback));
    if (own.answer != Switch::Answer::none) return;
    after_ += fmt::format(
        "ip netns exec {} nft 'table ip t {{ chain c {{ type filter hook output priority 0; ip "
        "protocol icmp drop; }}; }}'\n",
        own.name);
  }

  /// What leaves `space` by `link`.
  void shape(const std::string& space, const std::string& link, const Way& way) {
    std::string& commands = batches_["4tc"][space];
    commands +=
        fmt::format("qdisc replace dev {} root netem rate {:.0f}kbit limit 10000 loss {:.1f}%\n",
                    link, way.rate * kPortKilobits, way.is_dead ? 100 : 100 * way.loss);
  }

  void add_cable(uint32_t number) {
    const Cable& cable = fabric_.cables[number];
    if (cable.is_missing) return;
    const std::string link = fmt::format("cable{}", number);
    const int mtu = cable.ways[0].drops_large_packets ? 1500 : 4200;
    make(fabric_.switches[cable.ends[0]].name,
         fmt::format("link add name {0} mtu {1} type veth peer name {0} mtu {1} netns {2}", link,
                     mtu, fabric_.switches[cable.ends[1]].name));
    const bool is_31 = (cable.addresses[0].back() - '0') % 2 == 0;
    for (const size_t end : {0U, 1U}) {
      const std::string& space = fabric_.switches[cable.ends.at(end)].name;
      set_up(space, fmt::format("link set {} up{}", link, is_routed_ ? "" : " master sw0"));
      if (is_routed_)
        set_up(space, fmt::format("address add {}/{} dev {}", cable.addresses.at(end),
                                  is_31 ? 31 : 30, link));
      shape(space, link, cable.ways.at(end));
    }
  }

  void add_port(const Port& port) {
    const std::string host = fabric_.host_name(port.host);
    const std::string& leaf = fabric_.switches[port.leaf].name;
    const std::string link = fmt::format("net{}", port.rail + 1);
    const bool is_bridged = fabric_.addressing == Fabric::Addressing::subnet_for_a_leaf;
    const int prefix = !is_routed_ ? 12 : is_bridged ? 24 : 31;
    make(leaf, fmt::format("link add name {} mtu {} type veth peer name {} mtu 4200 netns {}", host,
                           port.ways[0].drops_large_packets ? 1500 : 4200, link, host));
    set_up(leaf, fmt::format("link set {} up{}", host, is_bridged ? " master sw0" : ""));
    set_up(host, fmt::format(
                     "link set {0} addrgenmode none\nlink set {0} up\naddress add {1}/{2} dev {0}",
                     link, address_text(port.address), prefix));
    if (is_routed_) {
      const std::string gateway = address_text(fabric_.gateway_of(port));
      set_up(leaf, fmt::format("address replace {}/{} dev {}", gateway, prefix,
                               is_bridged ? "sw0" : host));
      route(host, fmt::format("{}/12 via {}", address_text(port.address & 0xfff00000), gateway));
    }
    shape(host, link, port.ways[0]);
    shape(leaf, host, port.ways[1]);
    after_ += fmt::format("ip netns exec {} rdma link add {} type rxe netdev {}\n", host,
                          fabric_.device_name(port), link);
  }

  void add_routes_to(const Port& port) {
    const Switch& last = fabric_.switches[port.leaf];
    for (const Switch& own : fabric_.switches) {
      if (!is_routed_ || own.pod != last.pod) continue;
      std::string hops;
      for (size_t place = 0; place < last.uplinks.size(); ++place) {
        const Cable& down = fabric_.cables[last.uplinks[place]];
        if (down.is_missing) continue;
        if (&fabric_.switches[down.ends[1]] == &own) hops = " via " + down.addresses[0];
        if (own.tier == 0 && !fabric_.cables[own.uplinks[place]].is_missing)
          hops += " nexthop via " + fabric_.cables[own.uplinks[place]].addresses[1];
      }
      if (&own == &last) {
        const bool is_bridged = fabric_.addressing == Fabric::Addressing::subnet_for_a_leaf;
        hops = " dev " + (is_bridged ? "sw0" : fabric_.host_name(port.host));
      }
      const std::string source =
          own.answer == Switch::Answer::loopback ? " src " + own.loopback : "";
      if (!hops.empty())
        route(own.name, fmt::format("{}{}{}", address_text(port.address), source, hops));
    }
  }

  const Fabric& fabric_;
  bool is_routed_;
  std::string before_;
  std::map<std::string, std::map<std::string, std::string>> batches_;
  std::string after_;
};

}  // namespace

std::string lab_script(const Fabric& fabric) { return LabScript(fabric).text(); }

}  // namespace fabrics
