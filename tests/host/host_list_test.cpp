#include "host/host_list.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "agent/admission.h"

namespace rdmascope::host {
namespace {

using HostNames = std::vector<std::string>;

HostNames hosts_in(std::string_view file) {
  HostNames names;
  for (const auto& entry : parse_host_file(file, "hosts", 7480))
    names.push_back(entry.address.text());
  return names;
}

std::string complaint_about(std::string_view file) {
  try {
    hosts_in(file);
  } catch (const Error& error) {
    return error.fault().kind == FaultKind::usage ? error.what() : "";
  }
  return "";
}

TEST(HostList, ExpandsRangesAsSlurmDoes) {
  EXPECT_EQ(expand_hosts("n[08-10,7],login"), (HostNames{"n08", "n09", "n10", "n7", "login"}));
  EXPECT_EQ(expand_hosts("r[1-2]n[9-10].ib"),
            (HostNames{"r1n9.ib", "r1n10.ib", "r2n9.ib", "r2n10.ib"}));
  EXPECT_EQ(expand_hosts(""), HostNames{});
}

TEST(HostList, ReadsFilesAsPeopleKeepThem) {
  EXPECT_EQ(
      hosts_in("\xEF\xBB\xBF# rack 1\r\n\r\na slots=8 max_slots=9\r\n\tb:7000 # spare\r\nA\r\n"
               "me@c[01-02]:7001\n2001:db8::1\n[2001:db8::2]:7002\n192.0.2.[1-2]"),
      (HostNames{"a:7480", "b:7000", "c01:7001", "c02:7001", "[2001:db8::1]:7480",
                 "[2001:db8::2]:7002", "192.0.2.1:7480", "192.0.2.2:7480"}));
}

TEST(HostList, PassesOverTheSchedulersCountsOfSlots) {
  for (const char* file : {"a 4 b 4", "a 0,1,2-3\nb 0-3", "4*a 16*b", "a/0*4+b/0*4", "a/0+a/1+b/0",
                           "a np=4\nb np=4", "a:ppn=4+b:ppn=4", "a\na\nb\nb"}) {
    EXPECT_EQ(hosts_in(file), (HostNames{"a:7480", "b:7480"})) << file;
  }
}

TEST(HostList, ASmallNumberMayBeAPortOrSlots) {
  const auto hosts = parse_host_file("admin@a:512\nb:7000\nc", "hosts", 7480);
  EXPECT_EQ(hosts[0].address.port, 512);
  EXPECT_EQ(hosts[0].port_if_slots, 7480);
  EXPECT_EQ(hosts[0].user, "admin");
  EXPECT_FALSE(hosts[1].port_if_slots);
  EXPECT_FALSE(hosts[2].port_if_slots);
}

TEST(HostList, NamesTheLineThatIsWrong) {
  for (const std::string line : {"n[1-", "n1]", "n[3-1]", "n[a]", "n[]", "n[1-2-3]", "n:0x",
                                 "n:70000", "n[1-99999999999]", "n[1-999][1-999]", "n\x1b"}) {
    EXPECT_TRUE(complaint_about("good\n" + line).starts_with("hosts, line 2: ")) << line;
  }
  EXPECT_EQ(complaint_about("# nothing\n"), "hosts names no host");
}

TEST(HostList, NoLineVanishes) {
  EXPECT_EQ(hosts_in("10-0-0-7\n12-3 4\nn1 2 10-0-0-8\n"),
            (HostNames{"10-0-0-7:7480", "12-3:7480", "4:7480", "n1:7480", "10-0-0-8:7480"}));
  EXPECT_EQ(hosts_in("a,1-2,10-0-0-[7-8]").size(), 4U);
  EXPECT_EQ(hosts_in("a/0,2-3+b/1").size(), 2U);
  EXPECT_EQ(hosts_in("a # first\rb\r").size(), 2U);
  EXPECT_EQ(complaint_about("a\nhost=b"), "hosts, line 2: \"host=b\" names no host");
}

RC_GTEST_PROP(HostList, ARangeHasEachNumberOnceAndPadded, (uint8_t first, uint8_t more)) {
  const auto names =
      expand_hosts("n[000" + std::to_string(first) + "-" + std::to_string(first + more) + "]");
  RC_ASSERT(names.size() == more + 1U);
  for (size_t index = 0; index < names.size(); ++index) {
    RC_ASSERT(names[index].size() == names.front().size());
    RC_ASSERT(std::stoul(names[index].substr(1)) == first + index);
  }
}

TEST(AllowList, AllowsOnlyWhatItNames) {
  const auto allows = [](const std::string& list, const std::string& address) {
    return agent::AllowList(list, Interrupt::never()).allows(host::Address::parse(address).value());
  };
  const std::string list = "192.0.2.128/25,2001:db8::/33,198.51.100.[1-2]";
  for (const char* inside :
       {"192.0.2.128", "::ffff:192.0.2.255", "2001:db8:7fff::1", "198.51.100.2"}) {
    EXPECT_TRUE(allows(list, inside)) << inside;
  }
  for (const char* outside : {"192.0.2.127", "2001:db8:8000::1", "198.51.100.3", "c000:280::"}) {
    EXPECT_FALSE(allows(list, outside)) << outside;
    EXPECT_TRUE(allows("any", outside)) << outside;
    EXPECT_FALSE(allows("", outside)) << outside;
  }
  EXPECT_THROW(agent::AllowList("192.0.2.0/33", Interrupt::never()), Error);
  EXPECT_THROW(agent::AllowList("192.0.2.0/", Interrupt::never()), Error);
}

}  // namespace
}  // namespace rdmascope::host
