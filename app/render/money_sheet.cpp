#include "app/render/money_sheet.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/json_value.h"
#include "base/terminal.h"

namespace recon {
namespace {

using MoneyJson = nlohmann::ordered_json;
using ColumnKind = ReportSheet::Column::Kind;

// In days: where each class of age but the last ends.
constexpr std::array<std::int64_t, 5> kItemAges = {1, 7, 30, 60, 90};
using Aged =
    std::map<std::pair<std::string, std::string>, std::array<MoneySum, kItemAges.size() + 1>>;

std::string day_text(std::int64_t day) { return format_time(day * kDay).substr(0, 10); }

std::int64_t days_open(const Rule& rule, const PeriodReport& report, const OpenItem& item) {
  const std::optional<BookingDays>& booking = report.books.booking;
  if (!booking) return std::max<Nanos>(report.to - item.first_seen, 0) / kDay;
  return std::max<std::int64_t>(
      std::min(booking->to - 1, rule.calendar.day_at(report.to)) - item.day, 0);
}

Aged aged_sums(const Rule& rule, const PeriodReport& report) {
  Aged aged;
  for (const OpenItem& item : report.books.open) {
    if (item.source.empty()) continue;
    const auto age =
        std::ranges::upper_bound(kItemAges, days_open(rule, report, item)) - kItemAges.begin();
    aged[{item.source, item.currency}][static_cast<std::size_t>(age)] += MoneySum::of(item.amount);
  }
  return aged;
}

// With as many decimals as the others of its row.
std::string sum_text(const MoneySum& sum, int scale = 0) {
  const auto padded = sum.amount ? add(*sum.amount, Decimal{0, scale}) : std::nullopt;
  return padded ? padded->text() : "overflow";
}

int widest_scale(std::span<const MoneySum> sums) {
  int scale = 0;
  for (const MoneySum& sum : sums) scale = std::max(scale, sum.amount ? sum.amount->scale : 0);
  return scale;
}

std::vector<std::string> row_of_sums(const std::pair<std::string, std::string>& name,
                                     std::span<const MoneySum> sums) {
  std::vector<std::string> row = {name.first, name.second.empty() ? "-" : name.second};
  for (const MoneySum& sum : sums) row.push_back(sum_text(sum, widest_scale(sums)));
  return row;
}

MoneyJson sum_json(const MoneySum& sum, int scale = 0) {
  return {{"amount", sum.amount ? MoneyJson(sum_text(sum, scale)) : MoneyJson()},
          {"count", sum.count},
          {"without_amount", sum.without_amount}};
}

ReportSheet::Section balances_section(const PeriodReport& report) {
  ReportSheet::Section section{.heading = "Money"};
  section.columns = {{"Source"}, {"Currency"}};
  for (const char* heading : {"Opening", "New", "Restated", "Matched", "Resolved", "Closing"})
    section.columns.push_back({heading, ColumnKind::kNumber});
  section.columns.push_back({"Adds up"});
  std::size_t sound = 0;
  for (const auto& [name, balance] : report.books.balances()) {
    section.rows.push_back(row_of_sums(name, balance));
    section.rows.back().emplace_back(balance.adds_up() ? "yes" : "NO");
    sound += balance.adds_up() ? 1 : 0;
    if (const std::int64_t lacking = balance.of(Posting::kNew).without_amount; lacking > 0) {
      section.notes.push_back(
          fmt::format("{} has {} whose amount is not known, and is in no sum.", name.first,
                      counted(static_cast<std::uint64_t>(lacking), "new item")));
    }
  }
  section.equations = {{"opening + new + restated - matched - resolved = closing",
                        fmt::format("in {} of {}", sound, counted(section.rows.size(), "row")),
                        sound == section.rows.size()}};
  return section;
}

ReportSheet::Section differences_section(const PeriodReport& report) {
  ReportSheet::Section section{.heading = "Written off and allowed"};
  section.columns = {{"Kind"},
                     {"Code"},
                     {"By"},
                     {"Approved by"},
                     {"Keys", ColumnKind::kNumber},
                     {"Amount", ColumnKind::kNumber},
                     {"Currency"}};
  for (const auto& [line, sum] : report.books.lines) {
    if (line.posting < Posting::kWrittenOff) continue;
    section.rows.push_back(
        {line.posting == Posting::kAllowed ? "allowed" : "written off", line.name,
         line.by.empty() ? "the rule" : author_text(line.by, line.is_proved), line.approver,
         std::to_string(sum.count), sum_text(sum), line.currency});
  }
  if (section.rows.empty()) section.notes = {"None."};
  return section;
}

ReportSheet::Section ageing_section(const Rule& rule, const PeriodReport& report) {
  ReportSheet::Section section{.heading = "Open items by age"};
  section.columns = {{"Source"}, {"Currency"}};
  std::int64_t from = 0;
  for (const std::int64_t end : kItemAges) {
    section.columns.push_back(
        {from == 0 ? "Under 1 day" : fmt::format("{} to {} days", from, end - 1),
         ColumnKind::kNumber});
    from = end;
  }
  section.columns.push_back({fmt::format("{} or more", from), ColumnKind::kNumber});
  for (const auto& [name, sums] : aged_sums(rule, report))
    section.rows.push_back(row_of_sums(name, sums));
  if (section.rows.empty()) section.notes = {"None."};
  if (!report.books.lists_open)
    section.notes = {
        "Not known: beyond the log, open items are kept only at the end of a day, and up to "
        "500,000."};
  return section;
}

}  // namespace

std::string author_text(const std::string& name, bool is_proved) {
  return is_proved ? name : name + " (typed)";
}

std::string booking_period_text(const BookingDays& days) {
  return fmt::format("Booked from {} {}",
                     days.from == INT64_MIN ? "the beginning" : day_text(days.from),
                     days.to == INT64_MAX ? "on" : "through " + day_text(days.to - 1));
}

std::vector<std::string> doubts_about_booking(const Books& books) {
  std::vector<std::string> lines;
  for (const auto& [why, count] : books.doubts()) {
    const std::string items = counted(static_cast<std::uint64_t>(count), "item");
    lines.push_back(
        why == kRebuildDoubt
            ? "A rebuild has met keys that were forgotten, so some may count twice or not at all."
        : why == kRoomDoubt
            ? fmt::format(
                  "A closing had no room for {}, so those open at either end may be too few.",
                  items)
            : fmt::format("{} has {} without a readable booking date, counted on the day that its "
                          "key began.",
                          why, items));
  }
  return lines;
}

std::vector<ReportSheet::Section> money_sections(const Rule& rule, const PeriodReport& report) {
  if (rule.worth.amount.empty() && report.books.lines.empty()) return {};
  return {balances_section(report), differences_section(report), ageing_section(rule, report)};
}

ReportSheet::Section open_items_section(const Rule& rule, const PeriodReport& report) {
  ReportSheet::Section section{.heading = "Open items"};
  section.columns = {{"Key"},
                     {"Source"},
                     {"Status"},
                     {"Since", ColumnKind::kCode},
                     {"Days", ColumnKind::kNumber},
                     {"Amount", ColumnKind::kNumber},
                     {"Currency"},
                     {"Owner"}};
  for (const OpenItem& item : report.books.open) {
    section.rows.push_back(
        {item.key, item.source,
         fmt::format("{}{}", name_of(item.status), is_settled(item.status) ? " later" : ""),
         report.books.booking ? day_text(item.day) : format_time(item.first_seen),
         std::to_string(days_open(rule, report, item)), item.amount ? item.amount->text() : "",
         item.currency, item.owner});
  }
  if (section.rows.empty()) section.notes = {report.books.lists_open ? "None." : "Not known."};
  return section;
}

MoneyJson money_json(const Rule& rule, const PeriodReport& report) {
  const Books& books = report.books;
  const BookingDays days = books.booking.value_or(BookingDays());
  MoneyJson json = {{"by", books.booking ? "booking_date" : "clock"},
                    {"from", days.from == INT64_MIN ? MoneyJson() : MoneyJson(day_text(days.from))},
                    {"to", days.to == INT64_MAX ? MoneyJson() : MoneyJson(day_text(days.to))},
                    {"doubts", doubts_about_booking(books)},
                    {"balances", MoneyJson::array()},
                    {"written_off", MoneyJson::array()},
                    {"allowed", MoneyJson::array()},
                    {"open_items", books.lists_open ? MoneyJson::array() : MoneyJson()}};
  for (const auto& [name, balance] : books.balances()) {
    MoneyJson row = {{"source", name.first}, {"currency", text_or_null(name.second)}};
    for (std::size_t column = 0; column < balance.size(); ++column)
      row[std::string(kBalanceNames[column])] = sum_json(balance[column], widest_scale(balance));
    row["adds_up"] = balance.adds_up();
    json["balances"].push_back(std::move(row));
  }
  for (const auto& [line, sum] : books.lines) {
    if (line.posting < Posting::kWrittenOff) continue;
    MoneyJson row = {{"code", text_or_null(line.name)}, {"currency", text_or_null(line.currency)}};
    row.update(sum_json(sum));
    if (line.posting == Posting::kWrittenOff)
      row.update({{"by", text_or_null(line.by)},
                  {"proved", line.is_proved},
                  {"approved_by", text_or_null(line.approver)}});
    json[line.posting == Posting::kAllowed ? "allowed" : "written_off"].push_back(std::move(row));
  }
  for (const OpenItem& item : books.open) {
    json["open_items"].push_back(
        with_key(rule, item.key,
                 {{"source", text_or_null(item.source)},
                  {"status", name_of(item.status)},
                  {"amount", item.amount ? MoneyJson(item.amount->text()) : MoneyJson()},
                  {"currency", text_or_null(item.currency)},
                  {"first_seen", format_time(item.first_seen)},
                  {"booked", day_text(item.day)},
                  {"days", days_open(rule, report, item)},
                  {"owner", text_or_null(item.owner)}}));
  }
  return json;
}

}  // namespace recon
