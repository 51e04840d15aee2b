#include "formats/extract/source_paths.h"

#include "formats/extract/naming.h"

namespace recon {

std::vector<std::string> paths_in(const Expression& expression) {
  if (expression.kind == Expression::Kind::kPath) return {expression.text};
  std::vector<std::string> paths;
  for (const Expression& term : expression.terms) {
    for (std::string& path : paths_in(term)) paths.push_back(std::move(path));
  }
  return paths;
}

std::vector<Path> paths_read_by(const Source& source) {
  std::vector<Path> paths;
  const auto add = [&paths](const Expression& expression) {
    for (const std::string& path : paths_in(expression)) paths.push_back(parse_path(path));
  };
  for (const Expression& part : source.key) add(part);
  for (const Field& field : source.fields) add(field.expression);
  for (const auto* single : {&source.id, &source.item, &source.order_by}) {
    if (*single) add(**single);
  }
  for (const auto* tests : {&source.where, &source.deleted}) {
    for (const PathTest& test : *tests) paths.push_back(parse_path(test.path));
  }
  return paths;
}

std::set<std::string> headers_read_by(const Source& source) {
  std::set<std::string> names;
  if (source.names_records()) names.emplace(kIdentityHeader);
  for (const Path& path : paths_read_by(source)) {
    if (path.kind == Path::Kind::kHeader) names.insert(path.name);
  }
  return names;
}

}  // namespace recon
