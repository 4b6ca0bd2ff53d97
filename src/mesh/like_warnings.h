#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <string>
#include <vector>

namespace rdmascope::mesh {

/// "a, b, c and 13 more"
inline std::string list_names(std::span<const std::string> names, size_t most = 16) {
  const size_t shown = std::min(names.size(), most);
  const std::string list = fmt::format("{}", fmt::join(names.first(shown), ", "));
  return shown == names.size() ? list : fmt::format("{} and {} more", list, names.size() - shown);
}

/// What is left to tell two texts apart that may differ in a count, a port or an address.
inline std::string without_numbers(std::string text) {
  std::erase_if(text, [](unsigned char one) { return std::isdigit(one) != 0 || one == ','; });
  return text;
}

/// Warnings from many members. Those that differ only in their numbers make one line.
class LikeWarnings {
 public:
  void add(const std::string& text, const std::string& about) {
    const std::string key = without_numbers(text);
    const auto like = std::ranges::find(kinds_, key, &Kind::key);
    if (like != kinds_.end()) {
      like->names.push_back(about);
    } else if (kinds_.size() < kMostKinds) {
      kinds_.push_back({key, text, {about}});
    }
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> all;
    all.reserve(kinds_.size());
    for (const auto& [key, text, names] : kinds_) {
      all.push_back(names.front() + ": " + text);
      if (names.size() > 1)
        all.back() += ". Likewise " + list_names(std::span(names).subspan(1), 4);
    }
    return all;
  }

 private:
  static constexpr size_t kMostKinds = 20;

  struct Kind {
    std::string key;
    std::string text;  // the first one's
    std::vector<std::string> names;
  };

  std::vector<Kind> kinds_;
};

}  // namespace rdmascope::mesh
