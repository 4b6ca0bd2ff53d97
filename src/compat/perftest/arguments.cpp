// perftest's command line, through the C library's getopt_long.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <getopt.h>

#include "base/text.h"
#include "compat/perftest/flags.h"

namespace rdmascope::compat::perftest {
namespace {

/// Flags as "name", with "=" after one that takes a value, and its letter after a comma.
struct RefusedFlags {
  std::string_view flags;
  std::string_view cause;
  std::string_view remedy = "leave it out, or run perftest itself";
};

constexpr auto kRefused = std::to_array<RefusedFlags>({
    {"mcg,g MGID=,M connectionless", "there is no multicast"},
    {"dualport,O report-per-port", "one run uses one port",
     "start one for each port, or use: rdmascope bandwidth --device all"},
    {"source_mac=,B dest_mac=,E dest_ip=,J dest_port=,K source_port=,k ethertype=,Y server,Z "
     "client,P mac_fwd,v use_rss,G hop_limit=,L remote_mac= local_mac= remote_ip= local_ip= "
     "remote_port= local_port= tcp raw_ipv6 promiscuous sniffer raw_mcast flows= flows_burst= "
     "reply_every= vlan_en vlan_pcp= typical_pkt_size=",
     "it belongs to the raw Ethernet programs"},
    {"aes_xts encrypt_on_tx sig_before aes_block_size= kek_path= credentials_path= "
     "data_enc_keys_number= data_enc_key_app_path= sig_offload",
     "there is no encryption or signature offload"},
    {"log_dci_streams= log_active_dci_streams= unsolicited_write use_ooo no_ddp congest_type= "
     "no_enhanced_reorder use-null-mr no_lock tph_mem= ph= cpu_id=",
     "it needs a vendor's own verbs"},
    {"use_data_direct cuda_mem_type= use_cuda_pcie_mapping gpu_touch= use_neuron= "
     "use_neuron_dmabuf use_hl= use_mlu= use_mlu_dmabuf use_opencl= use_musa= use_ib_dm_dmabuf "
     "mmap= mmap-offset= payload_file_path=",
     "that kind of memory is not supported"},
    {"report-counters=,W", "its table has no counters", "--json has every counter that moved"},
    {"data_validation", "perftest's protocol for it is not implemented",
     "use: rdmascope bandwidth --verify"},
    {"pin_cores= numa_node= disable_numa", "it runs where it is started",
     "start it under taskset or numactl"},
    {"dont_xchg_versions", "the version tells which protocol to speak",
     "leave it out at both ends"},
    {"vector=,X mr_per_qp dlid= flow_label= send_with_imm cqe_poll= disable_dynamic_polling",
     "this stand-in does not have it"},
});

/// The other names of a flag, in some release.
constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"report-histogrm", "report-histogram"}, {"source_ip", "bind_source_ip"}});

struct KnownFlag {
  std::string name;
  bool takes_value;
  char letter;
  const RefusedFlags* refusal = nullptr;
};

std::vector<KnownFlag> known_flags(const Command& command) {
  std::vector<KnownFlag> known{{"help", false, 'h'}};
  for (const options::Option& option : command.options)
    known.push_back({option.name, option.type != options::Type::flag, option.short_name});
  for (const RefusedFlags& refused : kRefused) {
    for (const std::string& flag : split(refused.flags, ' ')) {
      known.push_back({flag.substr(0, flag.find_first_of("=,")),
                       flag.find('=') != std::string::npos,
                       flag.find(',') != std::string::npos ? flag.back() : '\0', &refused});
    }
  }
  return known;
}

/// getopt_long's two tables. A flag's code is its letter, or else its index above any letter.
class Syntax {
 public:
  explicit Syntax(const Command& command) : known_(known_flags(command)) {
    for (const KnownFlag& flag : known_) {
      add_name(flag.name.c_str(), flag);
      if (flag.letter != 0)
        letters_ += fmt::format("{}{}", flag.letter, flag.takes_value ? ":" : "");
    }
    for (const auto& [alias, name] : kAliases)
      add_name(alias.data(), *std::ranges::find(known_, name, &KnownFlag::name));
    names_.emplace_back();
  }

  int next(std::vector<char*>& words) const {
    return getopt_long(static_cast<int>(words.size() - 1), words.data(), letters_.c_str(),
                       names_.data(), nullptr);
  }
  /// Null if there is none.
  const KnownFlag* find(int code) const {
    const auto found =
        std::ranges::find(known_, code, [&](const KnownFlag& flag) { return code_of(flag); });
    return found == known_.end() ? nullptr : &*found;
  }
  std::vector<std::string> starting_with(std::string_view prefix) const {
    std::vector<std::string> names;
    for (const KnownFlag& flag : known_) {
      if (flag.name.starts_with(prefix)) names.push_back("--" + flag.name);
    }
    return names;
  }

 private:
  int code_of(const KnownFlag& flag) const {
    return flag.letter != 0 ? flag.letter : 256 + static_cast<int>(&flag - known_.data());
  }
  void add_name(const char* name, const KnownFlag& flag) {
    names_.push_back(
        {name, flag.takes_value ? required_argument : no_argument, nullptr, code_of(flag)});
  }

  std::vector<KnownFlag> known_;
  std::vector<option> names_;
  // Operands come in their turn, whatever POSIXLY_CORRECT says, and a missing value gives ':'.
  std::string letters_ = "-:";
};

std::string title_of(const KnownFlag& flag) {
  return "--" + flag.name + (flag.letter == 0 ? "" : fmt::format(" (-{})", flag.letter));
}

Error unreadable(const Command& command, const Syntax& syntax, int code, const std::string& word) {
  const std::string help = "see " + command.name + " --help";
  if (const KnownFlag* flag = syntax.find(optopt))
    return usage_error(title_of(*flag) + (code == ':' ? " needs a value" : " takes no value"),
                       help);
  if (optopt != 0) {
    return usage_error(
        printable(fmt::format("{} has no option -{:c}", command.name, optopt & 0xff)), help);
  }
  const std::string typed = word.substr(0, word.find('='));
  if (const auto meant = syntax.starting_with(typed.substr(2)); meant.size() > 1) {
    return usage_error(typed + " is ambiguous", fmt::format("write {}", fmt::join(meant, " or ")));
  }
  const auto meant = nearest(typed.substr(2), options::names_in(command.options));
  return usage_error(fmt::format("{} has no option {:.60}", command.name, typed),
                     meant ? "did you mean --" + *meant + "?" : help);
}

}  // namespace

bool read_arguments(const Command& command, std::vector<std::string> arguments,
                    Invocation& invocation) {
  constexpr int kOperand = 1;
  const Syntax syntax(command);
  arguments.insert(arguments.begin(), command.name);
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  optind = 0;
  for (int code = syntax.next(words); code != -1; code = syntax.next(words)) {
    if (code == 'h') return false;
    if (code == kOperand) {
      invocation.operands.emplace_back(optarg);
      continue;
    }
    const KnownFlag* flag = syntax.find(code);
    if (flag == nullptr) throw unreadable(command, syntax, code, words.at(optind - 1));
    if (flag->refusal != nullptr) {
      throw Error({.kind = FaultKind::usage,
                   .message = fmt::format("{} cannot honour {}", command.name, title_of(*flag)),
                   .cause = std::string(flag->refusal->cause),
                   .remedy = std::string(flag->refusal->remedy)});
    }
    invocation.settings[flag->name] = flag->takes_value ? optarg : "true";
  }
  invocation.operands.insert(invocation.operands.end(), words.begin() + optind, words.end() - 1);
  return true;
}

}  // namespace rdmascope::compat::perftest
