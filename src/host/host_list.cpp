#include "host/host_list.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "host/files.h"

namespace rdmascope::host {
namespace {

constexpr size_t kLongestName = 300;

Error bad_hosts(std::string_view text, std::string_view problem) {
  return usage_error(fmt::format("\"{}\" {}", printable(text.substr(0, 80)), problem),
                     "write hosts as node7, node7:7480, node[01-16] or [2001:db8::1]:7480");
}

void check_host_count(size_t count, std::string_view text) {
  if (count > kMostHosts) {
    throw bad_hosts(text, fmt::format("makes more than {}", format_count(kMostHosts, "host")));
  }
}

uint32_t range_bound(std::string_view digits, std::string_view name) {
  if (const auto bound = parse_plain<uint32_t>(digits)) return *bound;
  throw bad_hosts(name, "has a malformed range");
}

/// "01-03,7" gives 01, 02, 03 and 7.
std::vector<std::string> numbers_in(std::string_view ranges, std::string_view name) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ',')) {
    const std::vector<std::string> bounds = split(range, '-');
    if (bounds.size() > 2) throw bad_hosts(name, "has a malformed range");
    const uint64_t first = range_bound(bounds.front(), name);
    const uint64_t last = range_bound(bounds.back(), name);
    if (last < first) throw bad_hosts(name, "has a range that counts down");
    if (bounds.front().size() > kLongestName) throw bad_hosts(name, "is too long");
    check_host_count(numbers.size() + (last - first + 1), name);
    for (uint64_t number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, bounds.front().size()));
    }
  }
  return numbers;
}

std::vector<std::string> expand_name(std::string_view name) {
  const bool is_ipv6 = name.starts_with('[') && name.find(':') < name.find(']');
  if (is_ipv6) return {std::string(name)};

  std::vector<std::string> names = {""};
  for (std::string_view rest = name; !rest.empty();) {
    const bool is_range = rest.front() == '[';
    const size_t end = std::min(rest.find(is_range ? ']' : '['), rest.size());
    const std::string_view piece = rest.substr(0, end);
    if (is_range ? end == rest.size() : piece.find(']') != std::string_view::npos) {
      throw bad_hosts(name, "has a bracket without its partner");
    }
    const auto endings =
        is_range ? numbers_in(piece.substr(1), name) : std::vector{std::string(piece)};
    check_host_count(names.size() * endings.size(), name);
    std::vector<std::string> longer;
    for (const std::string& start : names) {
      for (const std::string& ending : endings) longer.push_back(start + ending);
    }
    names = std::move(longer);
    if (names.back().size() > kLongestName) throw bad_hosts(name, "is too long");
    rest.remove_prefix(is_range ? end + 1 : end);
  }
  return names;
}

/// The pieces between commas, white space and PBS's plus signs that stand outside brackets.
std::vector<std::string_view> words_in(std::string_view text) {
  std::vector<std::string_view> words;
  size_t start = 0;
  bool in_brackets = false;
  for (size_t at = 0; at <= text.size(); ++at) {
    const bool at_end = at == text.size();
    if (!at_end && (text[at] == '[' || text[at] == ']')) in_brackets = text[at] == '[';
    if (at_end || (!in_brackets && std::string_view(",+ \t\r").find(text[at]) != text.npos)) {
      if (at > start) words.push_back(text.substr(start, at - start));
      start = at + 1;
    }
  }
  return words;
}

/// Without what schedulers add to it: "4*node7", "node7/0*4", "node7:ppn=4". Empty for a word that
/// names no host: "slots=4".
std::string_view host_in(std::string_view word) {
  if (const size_t sign = word.find('='); sign != word.npos) {
    const size_t colon = word.rfind(':', sign);
    word = word.substr(0, colon == word.npos ? 0 : colon);
  }
  const size_t digits = std::min(word.find_first_not_of("0123456789"), word.size());
  if (digits > 0 && word.substr(digits).starts_with('*')) word.remove_prefix(digits + 1);
  const size_t slash = word.find('/');
  const bool may_be_a_subnet = word.find_first_not_of("0123456789./") == word.npos;
  if (slash != word.npos && !may_be_a_subnet &&
      word.find_first_not_of("0123456789*-", slash + 1) == word.npos)
    word = word.substr(0, slash);
  return word;
}

/// As LSF writes them after a host, and PBS after a slash: "4", "0-3". A host may be "10-0-0-7".
bool is_slots(std::string_view word) {
  return word.find_first_not_of("0123456789-") == word.npos && std::ranges::count(word, '-') < 2;
}

std::vector<ListedHost> hosts_on_line(std::string_view line, uint16_t default_port) {
  constexpr uint16_t kLowestUsualPort = 1024;
  std::vector<ListedHost> hosts;
  const std::vector<std::string_view> words = words_in(line.substr(0, line.find('#')));
  std::string_view last_host;
  bool follows_slots = false;
  for (const std::string_view whole : words) {
    std::string_view word = host_in(whole);
    const bool may_be_slots = !last_host.empty() && !is_slots(last_host) &&
                              (line[static_cast<size_t>(whole.data() - line.data()) - 1] != ',' ||
                               follows_slots || last_host.find('/') != word.npos);
    follows_slots = word.empty() || (may_be_slots && is_slots(word));
    if (follows_slots) continue;
    last_host = whole;
    if (printable(word) != word) throw bad_hosts(word, "holds a control character");
    const size_t after_user = word.find('@') + 1;
    const std::string user(word.substr(0, std::max<size_t>(after_user, 1) - 1));
    word.remove_prefix(after_user);
    for (const std::string& name : expand_name(word)) {
      ListedHost& entry = hosts.emplace_back(ListedHost{parse_peer(name, default_port), user});
      if (entry.address.port != default_port && entry.address.port < kLowestUsualPort)
        entry.port_if_slots = default_port;
    }
    check_host_count(hosts.size(), word);
  }
  if (hosts.empty() && !words.empty()) throw bad_hosts(line, "names no host");
  return hosts;
}

}  // namespace

HostAndPort ListedHost::name_to_dial(Deadline deadline, const Stop& stop) const {
  try {
    if (Address::parse(announced)) resolve(address, deadline, stop);
    return address;
  } catch (const Error&) {
    return {announced, address.port};
  }
}

ListedHost parse_login(std::string_view text, uint16_t default_port) {
  const size_t at = text.find('@');
  if (at == text.npos) return {parse_peer(text, default_port)};
  return {parse_peer(text.substr(at + 1), default_port), std::string(text.substr(0, at))};
}

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view word : words_in(list)) {
    for (std::string& name : expand_name(word)) names.push_back(std::move(name));
    check_host_count(names.size(), list);
  }
  return names;
}

std::vector<std::string> lines_of(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return split(text, text.find('\n') == text.npos ? '\r' : '\n');
}

std::vector<ListedHost> parse_host_file(std::string_view text, std::string_view file_name,
                                        uint16_t default_port) {
  std::vector<ListedHost> hosts;
  std::set<std::string> seen;
  size_t line_number = 0;
  size_t mentions = 0;
  for (const std::string& line : lines_of(text)) {
    ++line_number;
    try {
      for (ListedHost& entry : hosts_on_line(line, default_port)) {
        // Schedulers list a host once for each slot, so repeats may far outnumber hosts.
        check_host_count(std::max(hosts.size() + 1, ++mentions / 20), line);
        if (seen.insert(lower_case(entry.address.text())).second) hosts.push_back(std::move(entry));
      }
    } catch (const Error& error) {
      Fault fault = error.fault();
      fault.message = fmt::format("{}, line {}: {}", file_name, line_number, fault.message);
      throw Error(std::move(fault));
    }
  }
  if (hosts.empty()) {
    throw usage_error(fmt::format("{} names no host", file_name), "write one host on each line");
  }
  return hosts;
}

std::vector<ListedHost> read_hosts(const std::string& file_or_list, uint16_t default_port,
                                   bool may_be_one) {
  std::error_code ignored;
  // One word alone would be no mesh, so it is a file's name with a mistake in it.
  const bool is_list = !std::filesystem::exists(file_or_list, ignored) &&
                       file_or_list.find('/') == std::string::npos &&
                       (may_be_one || file_or_list.find_first_of(",[ \n") != std::string::npos);
  if (is_list)
    return parse_host_file(file_or_list, may_be_one ? "--suspects" : "--hosts", default_port);
  const std::string remedy =
      "name a text file with one host on each line, or list hosts: node[01-16]";
  return parse_host_file(read_file(file_or_list, remedy, 16 * kMiB, "the host file "), file_or_list,
                         default_port);
}

}  // namespace rdmascope::host
