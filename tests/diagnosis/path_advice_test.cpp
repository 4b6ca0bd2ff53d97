#include "diagnosis/path_advice.h"

#include <gmock/gmock.h>

#include "cm/events.h"
#include "datapath/completion_fault.h"
#include "diagnosis/explain.h"

namespace rdmascope::diagnosis {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string advice_in(const Fault& fault) { return fault.cause + "\n" + fault.remedy; }

std::vector<Fault> faults_of_the_fabric() {
  return {datapath::silence_fault("completion", 1s),
          datapath::completion_fault({.status = IBV_WC_RETRY_EXC_ERR}, "a WRITE"),
          cm::silence_fault(cm::Step::cm_connect, 1s, true),
          cm::fault_of(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT),
          cm::fault_of(RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT),
          cm::fault_of(RDMA_CM_EVENT_ADDR_ERROR, -EHOSTUNREACH),
          cm::fault_of(RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT),
          cm::fault_of(RDMA_CM_EVENT_REJECTED, 26),
          cm::fault_of(RDMA_CM_EVENT_REJECTED, -ECONNRESET)};
}

TEST(PathAdvice, NamesNothingThatTheFabricDoesNotHave) {
  using enum verbs::Fabric;
  const std::vector<std::pair<Path, std::string>> foreign{
      {{.fabric = infiniband}, "4791|RoCE|firewall|IPoIB|ping"},
      {{.fabric = iwarp}, "4791|RoCE|IPoIB|InfiniBand|subnet manager|partition|MTU|firewall"},
      {{.fabric = iwarp, .is_software = true}, "4791|RoCE|IPoIB|InfiniBand|iwpmd"},
      {{.fabric = efa}, "4791|RoCE|IPoIB|InfiniBand|subnet manager|partition|ping"},
      {{.fabric = roce}, "firewall|IPoIB|InfiniBand|subnet manager"},
      {{.fabric = roce, .is_roce_v1 = true}, "4791|firewall|IPoIB|InfiniBand"}};
  for (auto [path, words] : foreign) {
    path.mtu_bytes = 4096;
    for (const Fault& fault : faults_of_the_fabric())
      EXPECT_THAT(advice_in(fit_to_path(explain(fault), path)), Not(testing::ContainsRegex(words)));
  }
}

TEST(PathAdvice, WithoutAPortNoFabricIsAssumed) {
  for (const Fault& fault : faults_of_the_fabric())
    EXPECT_THAT(advice_in(explain(fault)), Not(testing::ContainsRegex("4791|RoCE|InfiniBand")));
}

TEST(PathAdvice, EachCandidateComesWithItsCommand) {
  const Path path{.is_software = true,
                  .address = "192.0.2.12",
                  .interface = "net1",
                  .peer_address = "192.0.2.1",
                  .mtu_bytes = 4096,
                  .arp_rivals = {"net0"}};
  const Fault data = fit_to_path(datapath::silence_fault("completion", 1s), path);
  EXPECT_THAT(data.cause, HasSubstr("(2) a firewall drops UDP port 4791; (3) the path's MTU"));
  EXPECT_THAT(data.remedy, HasSubstr("(3) ping -c 3 -M do -s 4128 -I 192.0.2.12 192.0.2.1"));
  EXPECT_THAT(data.cause, HasSubstr("(4) net1 is in one subnet with net0"));
  EXPECT_THAT(data.remedy, HasSubstr("(4) ip neighbour show 192.0.2.12"));
  // The CM's messages fit every path.
  EXPECT_THAT(advice_in(fit_to_path(cm::silence_fault(cm::Step::cm_connect, 1s, true), path)),
              Not(HasSubstr("MTU")));
}

}  // namespace
}  // namespace rdmascope::diagnosis
