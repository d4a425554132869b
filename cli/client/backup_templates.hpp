#pragma once

#include "cli/client/router_client.hpp"
#include "cli/client/selection.hpp"

// Templates on their way into a backup and out of one, as an array of the API's objects.
namespace bloomery {

// A router of the first release has none.
Result<Json> fetch_templates(RouterClient& client, const Selection& selection);

// Leaves a template that exists as it is, unless `overwrite`. Adds what it did to the outcome, which becomes
// a failure if one was refused.
void restore_templates(RouterClient& client, const Json& templates, const Selection& selection,
                       bool overwrite, Outcome& outcome);

}  // namespace bloomery
