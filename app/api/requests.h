#pragma once

#include "app/api/api.h"

namespace recon {

// An operation's request, as a call gives it.

template <typename Request>
Request from_query(const ApiCall& call) {
  Request request;
  call.read_query(request.options());
  return request;
}

template <typename Request>
Request from_body(const ApiCall& call) {
  Request request;
  call.read_body(body_members(request.options()));
  request.is_given_up = call.http.is_given_up;
  return request;
}

// The request's, and those that only the route has.
template <typename Request>
std::vector<std::string> parameters_of(const std::vector<std::string>& own = {}) {
  return concatenated({parameter_names(Request().options()), own});
}

}  // namespace recon
