// Package guard stands before a slow source of truth, such as a database, and
// answers "no such key" without asking it. A "maybe" always goes on to the source.
//
// Write a key to the source first, then call [Guard.Add]. The rule is that once
// Add has returned nil, no guard of that name rejects the key, on any server.
// A guard that cannot be sure, because it is starting, or Redis is out of
// reach, has lost data or holds another version's, lets lookups through.
//
// Guards on several servers share a log of added keys in Redis, and must be
// allowed scripts, INFO and TIME there. It may be behind one address, under
// Sentinel or in a cluster, and the rule holds through a failover. The repository's
// docs/guard.md tells how each [Mode] keeps the rule, and what each set-up needs.
package guard
