#pragma once

#include <cmath>

#include "compat/perftest/peer.h"
#include "fuzz/invariant.h"

namespace rdmascope::fuzz::perftest_wire {

/// The bytes as each kind of item.
inline void exercise(std::string_view item) {
  using namespace compat::perftest;
  accepts([&] {
    const Version version = decode_version(item);
    require(version.number.find_first_not_of("0123456789.") == std::string::npos,
            "a version is safe to print");
    require_spoken(version);
  });
  accepts([&] { require(encode_unit(decode_unit(item)) == item, "a page size reads back"); });
  accepts([&] { require(encode_mtu(decode_mtu(item))[0] == item[0], "an MTU reads back"); });
  accepts([&] {
    const Key key = decode_text_key(item);
    require(encode_text_key(key).size() == item.size(), "a key keeps its form");
    require(decode_text_key(encode_text_key(key)) == key, "a key reads back");
  });
  accepts([&] {
    const Key key = decode_binary_key(item);
    require(key.qp_number >> 24 == 0 && key.psn >> 24 == 0, "a key's numbers have 24 bits");
    require(decode_binary_key(encode_binary_key(key)) == key, "a binary key reads back");
  });
  accepts([&] {
    ReportItems items;
    for (size_t index = 0; index < items.size(); ++index)
      items.at(index) =
          item.substr(std::min(item.size(), index * kReportItemBytes), kReportItemBytes);
    const Report report = decode_report(items).first;
    for (const double figure : {report.bytes_per_second(), report.peak_bytes_per_second})
      require(std::isfinite(figure) && figure >= 0, "a row has only figures that can be printed");
  });
  accepts([&] {
    const Terms terms = decode_terms(item);
    require(decode_terms(encode_terms(terms)) == terms, "terms read back");
    compare_terms({}, terms, false);
  });
}

}  // namespace rdmascope::fuzz::perftest_wire
