#include "host_trial.h"

namespace fabrics {
namespace {

using enum Quirk::Needs;

constexpr const char* kFilter = "drops UDP port 4791";
constexpr const char* kNoRoute = "no route";
constexpr const char* kMtu = "MTU is smaller";

const std::vector<Quirk> kQuirks{
    {"firewall on input", "filter", "filter input 'udp dport 4791 drop'", kFilter},
    {"firewall on output", "filter", "filter output 'udp dport 4791 drop'", kFilter},
    {"firewall that rejects", "filter", "filter input 'udp dport 4791 reject'", kFilter},
    {"access list", "filter", "at_the_leaf 'udp dport 4791 drop'", kFilter},
    {"class dropped", "class", "options+=' --tos 104'; at_the_leaf 'ip dscp 26 drop'",
     "drops traffic class 104"},
    {"class rewritten", "class", "options+=' --tos 104'; at_the_leaf 'ip dscp set 0'",
     "class is rewritten"},
    {"switch port's MTU", "mtu", "ip -n $leaf link set $host mtu 1500", kMtu},
    {"uplink's MTU", "mtu", "ip -n $leaf link set $uplink mtu 1500", kMtu, uplinks},
    {"route's MTU", "mtu",
     "here ip route add $peer ${gateway:+via $gateway} dev net1 mtu lock 1500 table 7;"
     "here ip rule add to $peer table 7",
     kMtu},
    {"dead uplink", "link", "lose $leaf $uplink 100", "equal paths.* is dead", uplinks},
    {"lossy cable", "link", "lose $leaf $host 5", "loses packets"},
    {"one-way cable", "link", "lose $leaf $host 100", "works only one way"},
    {"cable pulled", "link", "ip -n $leaf link set $host down", "is down|no carrier"},
    {"interface down", "link", "switched_off=$host", "is down|administratively"},
    {"another port down", "ports", "dark_port down 10.8.0.$number/24", "dark_host.:1 is down"},
    {"no RDMA device", "link", "here rdma link delete net1_$host", "no RDMA|no usable|has no GID"},
    {"no address", "addresses", "here ip address flush dev net1", "no (IP )?address|link-local"},
    {"peer's address", "addresses",
     "here ip address flush dev net1; here ip address add $peer/$prefix dev net1", "same address",
     bridge},
    {"address of a third host", "neighbours", "impostor", "another host has that address", bridge},
    {"prefix too short", "addresses",
     "here ip address flush dev net1; here ip address add $address/12 dev net1", "on its link",
     leaf_subnet},
    {"VLAN at one end", "addresses", "here ip address flush dev net1; vlan 100 $address/$prefix",
     "VLAN 100", bridge},
    {"route missing", "routes", "here ip route delete $rail", kNoRoute, router},
    {"default route by the other network", "routes",
     "here ip route delete $rail; here ip route add default via 192.0.2.254", kNoRoute, router},
    {"rule to nowhere", "routes", "here ip rule add from $address unreachable", kNoRoute, router},
    {"wrong gateway", "routes",
     "here ip route replace $rail via 10.31.255.9 dev net1 onlink src $address",
     "gateway 10.31.255.9 .* is wrong", router},
    {"strict rp_filter", "routes", "here ip route add $peer dev net0; set_ipv4 rp_filter 1",
     "rp_filter"},
    {"VRF", "routes",
     "here ip link add blue up type vrf table 10; here ip link set net1 master blue", "VRF blue"},
    {"wrong static neighbour", "neighbours",
     "here ip neighbour replace $peer lladdr 02:00:00:00:00:99 dev net1", "static entry", bridge},
    {"wrong static gateway", "neighbours",
     "here ip neighbour replace $gateway lladdr 02:00:00:00:00:99 dev net1", "static entry",
     router},
    {"ARP ignored", "neighbours", "set_ipv4 arp_ignore 8", "answers no ARP", bridge},
    {"ARP off", "neighbours", "here ip link set net1 arp off", "net1 on .* answers no ARP"},
    {"another's device node", "process", "only_foreign_nodes", "uverbs[0-9]"},
    {"no locked memory", "process", "wrap 'prlimit --memlock=4096 as-user'", "memlock|locked"},

    {"old address first", "addresses", "first_address 10.9.0.7/24"},
    {"second address", "addresses", "here ip address add 10.9.0.$number/24 dev net1"},
    {"IPv6 address", "addresses", "here ip address add 2001:db8:7::$number/64 dev net1 nodad"},
    {"unused VLAN", "vlans", "vlan 200 10.200.0.$number/24"},
    {"port without a cable", "ports", "dark_port down ''"},
    {"port to nowhere", "ports", "dark_port up 10.8.0.$number/24"},
    {"port without an address", "ports", "dark_port up ''"},
    {"containers' bridge", "bridges",
     "here ip link add docker0 up type bridge; here ip address add 172.17.0.1/16 dev docker0"},
    {"smaller MTU", "mtu", "here ip link set net1 mtu 1500"},
    {"no ping", "filter", "filter input 'ip protocol icmp drop'"},
    {"firewall open for RoCE", "filter", "filter input 'udp dport != 4791 drop'"},
    {"long cable", "link", "tc -n $leaf qdisc replace dev $host root netem delay 20ms"},
    {"slow cable", "link", "tc -n $leaf qdisc replace dev $host root netem rate 2mbit limit 9999"},
    {"class given by the switch", "class", "at_the_leaf 'ip dscp set 26'"},
    {"class of its own", "class", "options+=' --tos 106'"},
    {"sound rp_filter", "routes", "set_ipv4 rp_filter 1"},
    {"routes by source", "routes",
     "here ip route delete $rail; here ip route add $rail via $gateway table 101;"
     "here ip rule add from $address table 101",
     nullptr, router},
    {"right static neighbour", "neighbours",
     "here ip neighbour replace $peer lladdr $(mac_of_peer) dev net1", nullptr, bridge},
    {"strict ARP", "neighbours", "set_ipv4 arp_ignore 1; set_ipv4 arp_announce 2"},
    {"without root", "process", "wrap 'prlimit --memlock=unlimited as-user'"},
};

}  // namespace

const std::vector<Quirk>& quirks() { return kQuirks; }

}  // namespace fabrics
