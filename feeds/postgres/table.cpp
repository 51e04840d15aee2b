#include "feeds/postgres/table.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json_text.h"
#include "base/nearest_name.h"
#include "base/text.h"
#include "formats/extract/source_paths.h"
#include "formats/extract/table_rows.h"
#include "formats/rules/file.h"
#include "formats/rules/text.h"

namespace recon::postgres {
namespace {

constexpr int kOldestServer = 140000;  // before it, a slot passes no messages on

constexpr const char* kColumnsSql = R"(
WITH RECURSIVE typed AS (
  SELECT attnum, attname, attgenerated, atttypmod, atttypid AS type FROM pg_attribute
  WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped
  UNION ALL SELECT attnum, attname, attgenerated, atttypmod, typbasetype
  FROM typed JOIN pg_type ON oid = type AND typtype = 'd')
SELECT attname, type, attgenerated <> '', attnum,
  concat(atttypmod, (SELECT array_agg(enumlabel ORDER BY e.oid) FROM pg_enum e WHERE enumtypid IN (type, typelem)))
FROM typed JOIN pg_type ON oid = type AND typtype <> 'd' ORDER BY attnum)";

// With each, the columns of its replica identity, and how the publication has it.
constexpr const char* kRelationsSql = R"(
WITH RECURSIVE tree(id) AS (SELECT {0}::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)
SELECT c.oid, format('%I.%I', nspname, relname), relkind, relfilenode, relreplident = 'f',
  (SELECT string_agg(attname, chr(31)) FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
   WHERE indrelid = c.oid AND indimmediate AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident)),
  p.tablename IS NOT NULL, to_jsonb(p) ->> 'rowfilter',
  (SELECT string_agg(name, chr(31)) FROM jsonb_array_elements_text(nullif(to_jsonb(p) -> 'attnames', 'null')) name),
  (SELECT r.xmin FROM pg_publication_rel r JOIN pg_publication u ON u.oid = prpubid WHERE prrelid = c.oid AND u.pubname = {1}),
  relpersistence, (SELECT string_agg(i.xmin::text, ' ' ORDER BY inhseqno) FROM pg_inherits i WHERE inhrelid = c.oid)
FROM tree JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = relnamespace
LEFT JOIN pg_publication_tables p ON p.pubname = {1} AND schemaname = nspname AND tablename = relname
ORDER BY c.oid <> {0}, c.oid)";

// A parent's indexes say nothing of the rows of its children.
constexpr const char* kIndexSql = R"(
SELECT string_agg(attname, chr(31) ORDER BY place)
FROM pg_index, unnest(indkey) WITH ORDINALITY k(number, place), pg_attribute
WHERE indrelid = {} AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
  AND place <= indnkeyatts AND attrelid = indrelid AND attnum = number
  AND NOT EXISTS (SELECT FROM pg_inherits JOIN pg_class c ON c.oid = inhparent AND relkind = 'r' WHERE inhparent = indrelid)
GROUP BY indexrelid, indisreplident, indisprimary HAVING bool_and(attnotnull AND attgenerated = '')
ORDER BY indisreplident DESC, indisprimary DESC, indexrelid LIMIT 1)";

constexpr const char* kRightsSql = R"(
SELECT current_setting('wal_level'), quote_ident(current_user), pg_is_in_recovery(),
  (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user)
    OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'member')),
  has_table_privilege({0}, 'SELECT'), row_security_active({0}::oid),
  (SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate FROM pg_publication WHERE pubname = {1}),
  (SELECT xmin FROM pg_publication WHERE pubname = {1}), quote_ident({1}))";

std::vector<std::string> names_in(const std::optional<std::string>& list) {
  return absl::StrSplit(list.value_or(""), '\x1f', absl::SkipEmpty());
}

class Inspector {
 public:
  Inspector(Session& session, const FeedPort& port)
      : session_(session), port_(port), source_(port.source()) {}

  Table inspect(bool needs_changes) && {
    const std::string wanted = expand_environment(port_.settings().name);
    oid_ = session_
               .query(fmt::format("SELECT pg_catalog.to_regclass({})::pg_catalog.oid",
                                  session_.literal(wanted)))
               .at(0)[0]
               .value_or("0");
    const auto found = session_.catalog(
        fmt::format("SELECT format('%I.%I', nspname, relname) FROM pg_class c JOIN pg_namespace n "
                    "ON n.oid = relnamespace WHERE c.oid = {}",
                    oid_));
    if (found.empty())
      throw Error(
          R"(the database has no such table; write it as SQL does, as in public.orders or '"Orders"')");
    table_.name = found[0][0].value();
    read_columns();
    if (needs_changes) {
      publication_ = session_.literal(expand_environment(port_.settings().publication));
      check_rights();
      if (!lacks_.empty()) throw Error(fmt::to_string(fmt::join(lacks_, " ")));
    }
    for (const SettingText& setting : settings_of(*port_.request().rule)) {
      const bool is_own = setting.place[0] == "sources" && setting.place[1] == source_.name &&
                          setting.place[2] != "postgres";
      if (is_own || (setting.place[0] == "compare" && setting.place[2] == "type"))
        sign_rows(fmt::format("{} {}", setting.place, setting.value));
    }
    sign(oid_);
    return std::move(table_);
  }

 private:
  void sign(std::string_view text) { table_.signature = hash_bytes(text, table_.signature); }
  // To read a log of events again would bring back the keys that are forgotten.
  void sign_rows(std::string_view text) {
    if (source_.holds_rows()) sign(text);
  }

  Column& column_of(const std::string& path) {
    for (const std::string& name : columns_meant_by(path)) {
      if (const auto found = index_of(table_.columns, name)) return table_.columns[*found];
    }
    std::vector<std::string_view> names;
    for (const Column& column : table_.columns) names.emplace_back(column.name);
    throw Error(fmt::format("it has no column for the path {}; did you mean {}?", path,
                            nearest_name(path, names)));
  }

  void use(const Expression& expression, bool is_name, bool is_needed) {
    const std::vector<std::string> paths = paths_in(expression);
    for (const std::string& path : paths) {
      Column& column = column_of(path);
      column.is_read = true;
      column.is_in_key = column.names_row = column.names_row || is_name;
      column.is_needed = column.is_needed || is_name || is_needed || paths.size() > 1;
    }
  }

  void read_columns() {
    const std::vector<Row> rows = session_.catalog(fmt::format(kColumnsSql, oid_));
    if (rows.empty()) throw Error("it has no columns");
    for (const Row& row : rows) {
      Column& column = table_.columns.emplace_back(
          Column{row[0].value(), static_cast<std::uint32_t>(leading_number(row[1].value()))});
      append_json_string(column.member, column.name);
      column.member += ':';
    }
    // A row that comes back into `where` has no values left that it could keep.
    const bool needs_all = !source_.holds_rows() || !source_.where.empty() ||
                           !source_.deleted.empty() || source_.json_schema;
    for (const Expression& part : source_.key) use(part, true, true);
    if (source_.item) use(*source_.item, false, true);
    if (source_.id) use(*source_.id, source_.is_paired, true);
    for (const Field& field : source_.fields)
      use(field.expression, std::ranges::count(port_.request().rule->scope, field.name) > 0,
          needs_all || field.expression.refinement);
    for (const auto* tests : {&source_.where, &source_.deleted}) {
      for (const PathTest& test : *tests) use({.text = test.path}, false, true);
    }
    read_index();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!table_.columns[i].is_read) continue;
      sign_rows(fmt::format("{} {} {} {} {}", *rows[i][0], *rows[i][1], *rows[i][3], *rows[i][4],
                            table_.columns[i].names_row));
      if (rows[i][2] == "t") generated_.push_back(table_.columns[i].name);
    }
  }

  void check_rights() {
    const Row row = session_.catalog(fmt::format(kRightsSql, oid_, publication_)).at(0);
    const std::string& user = row[1].value();
    if (session_.server_version() < kOldestServer)
      lacks_.emplace_back("Following a table needs PostgreSQL 14 or later.");
    if (row[2] == "t") lacks_.emplace_back("The server is a standby; name the primary.");
    if (row[0] != "logical")
      lacks_.push_back(
          fmt::format("The server's wal_level is {}; run this, and restart it: ALTER SYSTEM SET "
                      "wal_level = logical;",
                      *row[0]));
    if (row[3] != "t")
      lacks_.push_back(fmt::format("The user may not replicate: ALTER ROLE {} REPLICATION;", user));
    if (row[4] != "t")
      lacks_.push_back(
          fmt::format("The user may not read it: GRANT SELECT ON {} TO {};", table_.name, user));
    if (row[5] == "t")
      lacks_.push_back(
          fmt::format("Row security hides rows from the user: ALTER ROLE {} BYPASSRLS;", user));
    if (!generated_.empty())
      lacks_.push_back(
          fmt::format("A slot does not tell the generated column {}; work it out in the rule.",
                      fmt::join(generated_, ", ")));
    // Publishing a table without a replica identity makes its own updates fail, so that comes
    // first.
    const bool is_published = check_relations();
    const std::string& publication = row[8].value();
    if (!row[6]) {
      lacks_.push_back(
          fmt::format("There is no publication {0}: CREATE PUBLICATION {0} FOR TABLE {1};",
                      publication, table_.name));
    } else if (!is_published) {
      lacks_.push_back(fmt::format("The publication lacks it: ALTER PUBLICATION {} ADD TABLE {};",
                                   publication, table_.name));
    }
    if (row[6] == "f")
      lacks_.push_back(
          fmt::format("The publication leaves changes out: ALTER PUBLICATION {} SET (publish = "
                      "'insert, update, delete, truncate');",
                      publication));
    sign(row[7].value_or(""));
  }

  bool check_relations() {
    const std::vector<Row> rows = session_.catalog(fmt::format(kRelationsSql, oid_, publication_));
    const bool is_by_root = rows.at(0)[2] == "p" && rows[0][6] == "t";
    bool is_published = true;
    for (const Row& row : rows) {
      const std::string& name = row[1].value();
      table_.relations.insert(static_cast<std::uint32_t>(leading_number(row[0].value())));
      sign_rows(fmt::format("{} {} {} {} {}", *row[0], *row[3], *row[4], row[5].value_or(""),
                            row[11].value_or("")));
      if (row[9]) sign(*row[9]);
      if (row[7] || (row[8] && !covers(row[8], &Column::is_read) && generated_.empty()))
        lacks_.push_back(fmt::format(
            "The publication has only some rows or columns of {}; name one that has all.", name));
      if (row[2] == "p") continue;
      if (row[2] != "r")
        throw Error(fmt::format(
            "{} is no plain table, so it has no changes to follow; recon match can read it once",
            name));
      if (row[10] != "p")
        lacks_.push_back(fmt::format("No slot sees its changes: ALTER TABLE {} SET LOGGED;", name));
      is_published = is_published && (is_by_root || row[6] == "t");
      if (row[4] == "t" ||
          (row[5] && (!source_.holds_rows() || covers(row[5], &Column::names_row))))
        continue;
      lacks_.push_back(
          fmt::format("A delete would not name the rule's key, for want of a replica identity: "
                      "ALTER TABLE {} REPLICA IDENTITY FULL;",
                      name));
    }
    return is_published;
  }

  [[nodiscard]] bool covers(const std::optional<std::string>& list, bool Column::*flag) const {
    const std::vector<std::string> names = names_in(list);
    return std::ranges::all_of(table_.columns, [&](const Column& column) {
      return !(column.*flag) || std::ranges::count(names, column.name) > 0;
    });
  }

  void read_index() {
    for (const Row& row : session_.catalog(fmt::format(kIndexSql, oid_))) {
      for (const std::string& name : names_in(row[0]))
        table_.order.push_back(index_of(table_.columns, name).value_or(0));
    }
    table_.may_have_twins = source_.holds_rows() && table_.order.empty();
    for (const std::size_t column :
         table_.may_have_twins ? table_.columns_that(&Column::is_read) : table_.order) {
      table_.columns[column].is_read = table_.columns[column].names_row = true;
    }
  }

  Session& session_;
  const FeedPort& port_;
  const Source& source_;
  Table table_;
  std::string oid_;
  std::string publication_;  // as a literal
  std::vector<std::string> generated_;
  std::vector<std::string> lacks_;
};

}  // namespace

std::string Table::listed(const Session& session, const std::vector<std::size_t>& some) const {
  std::string list;
  for (const std::size_t column : some)
    list += (list.empty() ? "" : ", ") + session.identifier(columns[column].name);
  return list;
}

std::vector<std::size_t> Table::columns_that(bool Column::*flag) const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (flag == nullptr || columns[i].*flag) found.push_back(i);
  }
  return found;
}

Table inspect_table(Session& session, const FeedPort& port, bool needs_changes) {
  return Inspector(session, port).inspect(needs_changes);
}

}  // namespace recon::postgres
