#pragma once

#include <string>

#include "app/http/message.h"

namespace recon {

// Stops a page of another site from making a browser call the node. Any may link to a page.
void require_own_site(const HttpRequest& request, bool is_page);
// The same for a post of events, which may be of any type but a form's. Plain text, or no type, is
// what a page can send unasked, so that needs a token.
void require_producer(const HttpRequest& request, bool has_token);

// The Content-Type in lower case, without its parameters.
std::string media_type(const HttpRequest& request);

}  // namespace recon
