#pragma once

#include <string>
#include <vector>

#include "cluster/audit/report.h"

namespace recon {

// A report in words and tables, which a terminal and a page then only lay out. Nothing is escaped.
struct ReportSheet {
  struct Figure {
    std::string label;
    std::string value;
    bool is_bad = false;
  };
  struct Column {
    enum class Kind : std::uint8_t { kText, kNumber, kCode };
    std::string heading;
    Kind kind = Kind::kText;
  };
  struct Equation {
    std::string words;
    std::string numbers;
    bool holds = false;
  };
  struct Section {
    std::string heading;
    std::vector<Equation> equations = {};
    std::vector<Column> columns = {};
    std::vector<std::vector<std::string>> rows = {};
    bool ends_in_total = false;
    std::vector<std::string> notes = {};
  };

  ReportSheet(const Rule& rule, const PeriodReport& report, bool lists_open_items);

  std::string period;
  std::vector<std::string> cautions;
  std::vector<Figure> figures;
  std::vector<Section> sections;
};

}  // namespace recon
